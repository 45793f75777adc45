"""What bedtime and the morning report make of checkpoints."""

import fcntl
import json
import os
import time

import pytest

from sentinels.night.report.changes import MOST_EXAMINED
from tests.checkouts import Worker, make_project, shell, tree
from tests.harness import until
from tests.sentinels.sessions import Session


@pytest.fixture(autouse=True)
def project(desk):
    desk.env["PATH"] = os.defpath
    desk.configure(night={"report_at": "off"})
    return make_project(desk.project)


def lines(reply):
    checks = [check for check in reply["checks"] if check["name"].startswith("Checkpoint")]
    return {check["name"]: (check["state"], check["detail"]) for check in checks}


def test_bedtime_takes_a_checkpoint_to_go_back_to_and_a_check_takes_none(desk, project):
    other = make_project(project.with_name("other"))
    job = {"every": "1h", "prompt": "Tidy up", "cwd": str(other / "src")}
    desk.configure(jobs={"tidy": job}, checkpoints={"max_file_size": 1024}).start()
    (project / "video\n.mp4").write_bytes(bytes(2000))
    Worker(desk).send("SessionStart")
    Worker(desk, "homeless", cwd=desk.user_home).send("SessionStart")
    looked = desk.get("/bedtime")
    assert looked["checkpoints"] == [] and lines(looked)["Checkpoint of shop"][0] == "ok"
    assert not desk.get("/checkpoints")["checkpoints"]
    assert not (desk.home / "checkpoints").exists()

    reply = json.loads(desk.cli("bedtime", "--json").stdout)
    taken = {one["checkout"]: one["id"] for one in reply["checkpoints"]}
    assert set(taken) == {str(project), str(other)}
    assert lines(reply)["Checkpoint of shop"] == (
        "ok",
        f"nightdesk undo --to {taken[str(project)]} goes back to it. It leaves out .env, build "
        "(ignored by git); video .mp4 (larger than `max_file_size`)",
    )
    state, detail = lines(reply)["Checkpoints"]
    assert (state, "outside a project" in detail) == ("unknown", True)
    before = tree(project)
    shell(project, "rm -r src NOTES.md")
    desk.cli("undo", "--to", taken[str(project)])
    assert tree(project) == before


def test_bedtime_says_so_where_it_has_no_checkpoint(desk):
    desk.start()
    (desk.home / "checkpoints").write_text("in the way")
    Worker(desk).send("SessionStart")
    reply = desk.post("/bedtime")
    state, detail = lines(reply)["Checkpoint of shop"]
    assert (state, reply["checkpoints"], reply["away"]) == ("problem", [], True)
    assert detail.startswith("none could be taken")
    desk.reconfigure(checkpoints={"enabled": False})
    assert "they are off" in lines(desk.post("/bedtime"))["Checkpoints"][1]


def test_a_slow_checkpoint_fails_neither_bedtime_nor_the_report_and_is_finished_later(desk):
    desk.start()
    Worker(desk).turn("touch new")
    (archive,) = (desk.home / "checkpoints").iterdir()
    lock = os.open(archive, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        report = desk.connect("GET", "/report")
        assert "? Checkpoint of shop: still being taken" in desk.cli("bedtime").stdout
        (entry,) = json.load(report.getresponse())["changes"]
        report.close()
        assert (entry["known"], "in time" in entry["whyUnknown"]) == (None, True)
    finally:
        os.close(lock)
    desk.wait_event("checkpoint.taken", why="bedtime")


def test_the_forecast_counts_on_checkpoints_only_as_far_as_they_are_known_to_hold(desk):
    desk.configure(policy={"profile": "edit"}, checkpoints={"enabled": False}).start()
    session = Session(desk, "a").prompt("Go")
    for _ in range(3):
        for command in ("rm NOTES.md", "rm -r build", "rm gone.log"):
            session.shell(command)
        desk.ask("rm README.md", conversation="a script")

    def stops(reply):
        return {stop["example"]: stop["unlessHeld"] for stop in reply["wouldWait"]}

    certain = dict.fromkeys(("rm NOTES.md", "rm -r build", "rm gone.log", "rm README.md"), False)
    assert stops(desk.get("/bedtime")) == certain
    desk.reconfigure(checkpoints={"enabled": True})
    assert stops(desk.get("/bedtime")) == {**dict.fromkeys(certain, True), "rm README.md": False}
    reply = desk.post("/bedtime")
    assert stops(reply) == {"rm -r build": False, "rm gone.log": True, "rm README.md": False}
    assert any("build is ignored by git" in stop["reason"] for stop in reply["wouldWait"])
    assert any("only if no checkpoint holds" in line for line in reply["summary"])


def test_the_report_lists_what_the_owners_conversations_changed(desk, project, phone):
    desk.use_telegram(phone).start()
    agent = Worker(desk)
    agent.turn("rm NOTES.md")
    agent.prompt()
    agent.run("echo more >> src/app.py && git commit -qm '<b>More</b>' src")
    shell(project, "touch whose")
    agent.stop()
    agent.undo("--turn", "1")
    Worker(desk, "reader").turn("ls")

    report = desk.get("/report")
    (entry,) = report["changes"]
    name, known = entry["conversation"], entry["known"]
    assert (known["diffstat"], known["undone"], known["unattributed"]) == (
        "2 files changed, +1 -1",
        1,
        1,
    )
    assert [commit["subject"] for commit in known["commits"]] == ["<b>More</b>"]
    line = (
        "• “Tidy up.” (shop · claude-code · main): "
        "2 files +1 −1, 1 undone, 1 commit, 1 file unattributed"
        f" · nightdesk changes {name} · nightdesk undo {name}"
    )
    assert line in report["summary"]
    until(lambda: desk.get("/status").get("telegram", {}).get("state") == "ok", 60)
    phone.send_text("/report")
    assert line in phone.wait_message("To review", timeout=60).text

    (command,) = known["undo"]
    desk.cli(*command.split()[1:])
    (item,) = desk.get("/report")["review"]
    assert "all undone" in item["detail"] and "nightdesk undo" not in item["detail"]


def test_turns_before_the_period_are_neither_counted_nor_undone(desk, project):
    desk.start()
    agent = Worker(desk)
    agent.turn("touch yesterday")
    time.sleep(3)
    evening = time.time() - 0.5
    agent.turn("echo a > one")
    agent.prompt()
    agent.run("echo b > two")
    report = desk.get(f"/report?last={time.time() - evening:.1f}s")
    (entry,) = report["changes"]
    assert (entry["fromTurn"], entry["toTurn"], entry["known"]["files"]) == (2, 3, 2)
    assert report["review"][0]["detail"].endswith("--turn N · N from 3 down to 2")
    for command in entry["known"]["undo"]:
        desk.cli(*command.split()[1:])
    assert {"yesterday", "one", "two"} & set(os.listdir(project)) == {"yesterday"}


def test_changes_that_are_not_known_are_not_called_none(desk):
    desk.configure(checkpoints={"enabled": False}).start()
    for session in "ab":
        Worker(desk, session).turn("touch new")
    for cause in ("checkpoints are off", "it has no checkpoints"):
        report = desk.get("/report")
        assert [entry["known"] for entry in report["changes"]] == [None, None]
        (item,) = report["review"]
        assert item["name"] == "2 conversations"
        assert item["detail"].startswith(f"changes not known ({cause}")
        if "off" in cause:
            desk.reconfigure(checkpoints={"enabled": True})


def test_of_many_conversations_those_that_changed_files_are_looked_at_first(desk):
    desk.start()
    Worker(desk, "oldest").turn("touch new")
    for number in range(MOST_EXAMINED + 1):
        Worker(desk, f"reader{number}").turn()
    changed, rest = desk.get("/report")["review"]
    assert changed["detail"].startswith("1 file")
    assert (rest["name"], "report --all" in rest["detail"]) == ("2 conversations", True)
    assert desk.get("/report?all")["review"] == [changed]
