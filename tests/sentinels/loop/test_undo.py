"""Runs and their checkpoints."""

import json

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

    files = json.loads(desk.cli("changes", conversation, "--json").stdout)["files"]
    assert {file["path"]: file["change"] for file in files} == {
        "NOTES.md": "deleted",
        "work.txt": "added",
    }
    desk.cli("undo", conversation)
    assert tree(desk.project) == before


def test_a_run_that_began_again_after_a_crash_is_taken_back_whole(desk, stage):
    (desk.project / "notes").write_text("outside git\n")
    before = tree(desk.project)
    desk.start()
    run_id = stage.start({"run": f"rm notes; {HANG['run']}"}, EDIT | DONE)
    agent_process(desk)
    assert "-outside git" in desk.get(f"/loop/runs/{run_id}/diff")["diff"]
    desk.kill()
    desk.start()
    run = stage.wait(run_id)
    assert (len(run["undoable"]), run["diffstat"][:7]) == (2, "2 files")
    for conversation in run["undoable"]:
        desk.cli("undo", conversation)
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
