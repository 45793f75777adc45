import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from sentinels.loop.cli import review
from tests.sentinels.loop.stage import Stage, git, repository
from tests.sentinels.loop.steps import DONE, EDIT
from tests.sentinels.loop.test_handover import converse
from tests.sentinels.loop.test_review import SKIP, TESTS


def test_the_queue_is_filled_ordered_and_emptied_from_the_terminal(desk, stage, tmp_path):
    repository(desk.project)
    git(desk.project, "branch", "stable")
    desk.start().cli("pause")
    added = desk.cli("loop", "add", "Paint it", "--base", "stable", "--json").stdout
    paint = json.loads(added)["runId"]
    # Outside the project, and with no --cwd.
    desk.cli("loop", "add", "Dry it", "--after", paint, cwd=tmp_path)
    listed = "\ufeff- Sweep\r\n  the café\r\n- [x] Lock up\r\n"
    said = desk.cli("loop", "add", "--file", "-", "--max-usd", "2", stdin=listed).stdout
    assert (
        "Queued 1 task, to merge into main:" in said and "Skipped line 3 (ticked): Lock up" in said
    )
    sweep, dry, first = desk.get("/loop/runs")["runs"]
    assert (first["base"], dry["base"], dry["cwd"]) == ("stable", "stable", str(desk.project))
    assert (sweep["goal"], sweep["maxUsd"]) == ("Sweep\nthe café", 2)

    assert "is number 3" in desk.cli("loop", "move", paint, "last").stdout
    assert "Ended: cancelled" in desk.cli("loop", "stop", paint).stdout
    stuck, queue, earlier = desk.cli("loop", "list").stdout.split("\n\n")
    assert "Waiting for you" in stuck and "which did not succeed (cancelled)" in stuck
    assert "Dry it" in stuck and "Dry it" not in queue
    assert queue.index("Sweep the café") < queue.index("desk is paused")
    assert "Paint it" in earlier
    assert "the desk is paused" in desk.cli("loop", "release", dry["runId"]).stdout
    twice = desk.cli("loop", "add", "Dry it").stdout
    assert ": Dry it\n" in twice and "It is to merge into main." in twice
    assert f"Task {dry['runId']} has the same goal" in twice


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("add", "--file", "nowhere.md"), "nowhere.md cannot be read: No such file"),
        (("add", "--file", "wide.md"), "wide.md is not UTF-8"),
        (("add", "Paint it", "--file", "wide.md"), "either a goal or --file"),
        (("add", "wide.md"), "nightdesk loop add --file wide.md"),
        (("move", "abc", "top"), "a number, first or last"),
    ],
)
def test_bad_input_is_named_before_the_daemon_is_asked(desk, words, cause):
    (desk.project / "wide.md").write_text("- Paint it\n", "utf-16")
    assert cause in desk.cli("loop", *words, status=2).stderr


def test_a_run_is_reviewed_and_continued_from_the_terminal(desk, stage):
    repository(desk.project)
    desk.start()
    stage.script(EDIT | {"reply": "Painted.\nThe check passes.\nMARKER"}, EDIT | DONE)
    shown = desk.cli("loop", "add", "Paint it", "--follow").stdout
    (run,) = desk.get("/loop/runs")["runs"]
    assert "The agent's own account:\n    Painted.\n    The check passes.\nEnded: done" in shown
    assert desk.cli("loop", "show", run["runId"]).stdout.count("Painted.") == 1
    assert "No check has shown" in shown and f"nightdesk loop merge {run['runId']}" in shown

    again = desk.cli("loop", "continue", run["runId"], "- in blue", "--follow").stdout
    assert "Ended: done · 2 turns" in again and "- in blue" in stage.heard()[1]["prompt"]
    assert desk.cli("loop", "list").stdout.startswith("To review")


def test_weakened_tests_are_not_plainly_done():
    run = {"stopReason": "done", "warnings": [{"kind": "left-out", "text": ".env"}]}
    assert review.is_plainly_done(run)
    run["warnings"].append({"kind": "tests-weakened", "text": "It skips test_total."})
    assert not review.is_plainly_done(run)


@pytest.mark.needs("bwrap")
def test_a_merge_is_waited_for_across_a_restart_and_a_conflict_names_the_way_on(desk, stage):
    repository(desk.project)
    desk.start()
    stage.script({"run": "echo red > door"}, {"run": "echo blue > door"})
    red, blue = (stage.add(goal, check="sleep 1") for goal in ("Red", "Blue"))
    stage.wait(blue)
    with ThreadPoolExecutor() as pool:
        merging = pool.submit(desk.cli, "loop", "merge", red)
        desk.wait_event("loop.landing", timeout=60)
        desk.kill()
        desk.start()
        assert f"Run {red} is merged" in merging.result().stdout
    assert f"loop resolve {blue}" in desk.cli("loop", "merge", blue, status=1).stderr
    assert f"loop restore {blue}" in desk.cli("loop", "drop", blue).stdout
    assert (desk.project / "door").read_text() == "red\n"


def test_what_is_not_plainly_done_says_so_and_can_be_published(desk, stage):
    repository(desk.project, **{"shop.test.js": TESTS})
    git(desk.project, "init", "-q", "--bare", "../remote.git")
    git(desk.project, "remote", "add", "origin", "../remote.git")
    desk.start()
    stage.script(SKIP)
    assert "tests were weakened" in desk.cli("loop", "add", "Cheat", "--follow", status=1).stdout
    (run,) = desk.get("/loop/runs")["runs"]
    assert "is published" in desk.cli("loop", "publish", run["runId"]).stdout
    assert run["branch"] in git(desk.project, "ls-remote", "origin")

    stage.script({"reply": "Which door?\nMARKER"})
    stage.wait(stage.add("Paint the door"))
    listed = desk.cli("loop", "list").stdout
    assert listed.startswith("Done, with no changes") and "Which door?" in listed
    report = desk.cli("report").stdout
    assert "Changed nothing\n• Paint the door — done, with no changes" in report
    assert "The agent said: Which door?" in report


def test_a_conversation_is_handed_over_from_the_terminal(desk):
    Stage(desk, "claude-code")
    repository(desk.project)
    (desk.project / "draft").write_text("herons\n")
    desk.start().cli("pause")
    converse(desk, desk.project, "Teach the shop to sell herons")
    (offer,) = desk.get("/bedtime")["handovers"]
    said = desk.cli(*offer["command"].split()[1:]).stdout
    assert "herons" in said and "It is to merge into main." in said
    assert "which lands with it: draft." in said
