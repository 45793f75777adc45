"""Runs and their checkpoints."""

import contextlib
import json
import sqlite3

import pytest

from tests.bridges.telegram.phone import WAIT, shown
from tests.checkouts import Worker, make_project, shell, tree
from tests.harness import until
from tests.sentinels.loop.steps import DONE, EDIT, HANG, agent_process


def test_a_run_in_the_owners_checkout_is_shown_and_taken_back(desk, stage):
    before = tree(make_project(desk.project))
    desk.start()
    run = stage.work({"run": "rm NOTES.md"}, EDIT | DONE)
    conversation = run["conversation"]
    assert run["diffstat"] == "2 files changed, 1 insertion(+), 1 deletion(-)"
    assert "-my notes" in desk.cli("loop", "show", run["runId"], "--diff").stdout
    command = f"nightdesk undo {conversation}"
    assert command in desk.cli("loop", "show", run["runId"]).stdout
    assert command in desk.notices()[-1]["text"]
    (item,) = desk.get("/report")["review"]
    assert run["runId"] in item["name"] and item["detail"].endswith(command)

    files = json.loads(desk.cli("changes", run["runId"], "--json").stdout)["files"]
    assert {file["path"]: file["change"] for file in files} == {
        "NOTES.md": "deleted",
        "work.txt": "added",
    }
    desk.cli("undo", run["runId"])
    assert tree(desk.project) == before


def typed(phone, command, text):
    return shown(phone, text, after_id=phone.send_text(command).message_id)


def test_a_run_is_shown_and_taken_back_from_its_last_message(desk, stage, phone):
    before = tree(make_project(desk.project))
    desk.use_telegram(phone).start()
    phone.wait_polling(WAIT)
    run = stage.work({"run": "rm NOTES.md"}, EDIT | DONE)
    after = tree(desk.project)
    last = shown(phone, "ended: done")
    assert last.labels == ["Diff", "Undo"]
    phone.tap("Diff", message_id=last.message_id)
    assert "-my notes" in shown(phone, "Diff of all turns").text
    phone.tap("Undo", message_id=last.message_id)
    plan = shown(phone, "Undo all turns")
    assert "bring back NOTES.md" in plan.text and "remove work.txt" in plan.text
    assert tree(desk.project) == after
    phone.tap("Confirm undo")
    shown(phone, "Undone: all turns")
    assert tree(desk.project) == before

    assert "NOTES.md" in typed(phone, f"/changes {run['runId']}", "Changes of all turns").text
    assert "NOTES.md" not in typed(phone, f"/changes {run['runId']} 2", "Changes of turn 2").text
    typed(phone, f"/undo {run['runId']}", "Nothing to undo in all turns")
    typed(phone, "/undo 234567", "there is no conversation 234567")  # an id may be all digits


def test_a_runs_id_passes_over_a_conversation_that_changed_nothing(desk, stage):
    before = tree(make_project(desk.project))
    desk.start()
    run_id = stage.start(HANG, EDIT | DONE)
    agent_process(desk)
    desk.kill()
    desk.start()
    stage.wait(run_id)
    assert len(desk.query("SELECT id FROM conversations")) == 2
    assert "work.txt" in desk.cli("undo", run_id).stdout
    assert tree(desk.project) == before


def test_a_runs_id_does_not_take_back_the_owners_later_turns_in_its_session(desk, stage):
    make_project(desk.project)
    desk.start()
    run = stage.work(EDIT | DONE)
    # The puppet has no terminal, so its session passes to an agent that has.
    desk.stop()
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as database, database:
        database.execute("UPDATE conversations SET agent = 'claude-code', session = 's1'")
    Worker(desk.start(), "s1").turn("echo mine > mine.txt")
    refusal = desk.cli("undo", run["runId"], status=2).stderr
    assert f"{run['conversation']} has gone on outside run" in refusal
    assert (desk.project / "mine.txt").exists() and (desk.project / "work.txt").exists()


@pytest.mark.parametrize("enabled", [True, False])
def test_a_run_in_a_worktree_is_refused_with_the_place_of_its_work(desk, stage, enabled):
    make_project(desk.project)
    desk.configure(checkpoints={"enabled": enabled}).start()
    run = stage.work(EDIT | DONE, worktree=True)
    for command in ("changes", "undo"):
        for name in (run["runId"], run["conversation"]):
            refusal = desk.cli(command, name, status=1).stderr
            assert run["worktree"] in refusal and f"loop show {run['runId']}" in refusal
    assert not (desk.home / "checkpoints").exists()
    assert "Undo" not in [button["label"] for button in desk.notices()[-1]["buttons"]]


def test_a_run_that_began_again_after_a_crash_is_taken_back_whole(desk, stage, phone):
    (desk.project / "notes").write_text("outside git\n")
    before = tree(desk.project)
    desk.use_telegram(phone).start()
    run_id = stage.start({"run": f"rm notes; {HANG['run']}"}, EDIT | DONE)
    agent_process(desk)
    assert "-outside git" in desk.get(f"/loop/runs/{run_id}/diff")["diff"]
    desk.kill()
    desk.start()
    run = stage.wait(run_id)
    assert (len(run["undoable"]), run["diffstat"][:7]) == (2, "2 files")
    newer, older = run["undoable"]
    assert f"in this order: {newer}, {older}" in desk.cli("undo", run_id, status=2).stderr
    last = shown(phone, "ended: done")
    assert last.labels == [f"Diff {newer}", f"Undo {newer}", f"Diff {older}", f"Undo {older}"]
    choice = typed(phone, f"/undo {run_id}", "Which one?")
    assert newer in choice.labels[0] and older in choice.labels[1]

    desk.cli("undo", newer)
    phone.tap(f"Undo {older}", message_id=last.message_id)
    shown(phone, "bring back notes")
    phone.tap("Confirm undo")
    shown(phone, "Undone: all turns")
    assert tree(desk.project) == before


def test_with_checkpoints_off_git_measures_the_run_and_no_undo_is_offered(desk, stage):
    make_project(desk.project)
    desk.configure(checkpoints={"enabled": False}).start()
    run = stage.work(EDIT | DONE)
    assert (run["diffstat"], run["undoable"]) == ("1 file changed, 1 insertion(+)", [])
    (item,) = desk.get("/report")["review"]
    assert item["detail"] == "1 file +1 −0"


def test_a_run_in_a_worktree_has_checkpoints_only_to_destroy_files_and_leaves_none(desk, stage):
    make_project(desk.project)
    desk.start()
    stage.work(EDIT | DONE | {"ask": ["touch new"]}, worktree=True)
    assert not desk.events("checkpoint.taken") and not (desk.home / "checkpoints").exists()

    run_id = stage.start(
        {"ask": ["rm README.md"], "run": f"{EDIT['run']}; {HANG['run']}"}, worktree=True
    )
    agent_process(desk)
    assert [one["why"] for one in desk.get("/checkpoints")["checkpoints"]] == ["before-call"]
    desk.http("DELETE", f"/loop/runs/{run_id}")
    run = stage.wait(run_id)
    until(lambda: not desk.get("/checkpoints")["checkpoints"])
    assert not list(desk.home.glob("checkpoints/*"))
    assert run["undoable"] == []
    assert shell(desk.project, f"git show {run['branch']}:work.txt") == "more\n"


def test_the_owners_own_work_in_a_runs_worktree_keeps_its_checkpoints(desk, stage):
    make_project(desk.project)
    desk.start()
    run_id = stage.start(HANG, worktree=True)
    agent_process(desk)
    visitor = Worker(desk, cwd=stage.run(run_id)["worktree"])
    visitor.turn("rm README.md")
    desk.http("DELETE", f"/loop/runs/{run_id}")
    stage.wait(run_id)
    assert visitor.changed() == {"README.md": "deleted"}
