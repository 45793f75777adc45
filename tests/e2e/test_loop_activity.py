from pathlib import Path

import pytest

from tests.checkouts import Worker
from tests.e2e.claude_cli import reply, scripted, shell
from tests.harness import until
from tests.sentinels.activities.stored import uncommitted_of
from tests.sentinels.checkouts import git, repository
from tests.sentinels.sessions import notices_about

GOAL = "Paginate the invoice listing"
HELD = "sleep 0"  # by a rule of the owner's


@pytest.mark.needs("claude")
def test_a_run_and_its_conversation_are_one_activity(desk):
    main = repository(desk.project)
    with scripted(desk, [shell(HELD), reply("No luck.")]):
        desk.configure(flags={"loop": "on"}, policy={"ask": [HELD]}).start()
        order = {"goal": GOAL, "agent": "claude-code", "cwd": str(main), "worktree": True}
        run = desk.post("/loop/runs", order)["runId"]
        desk.wait_pending(90)
        (work,) = desk.get("/parallel-work/activities")["activities"]
        assert (work["id"], work["focus"], work["running"]) == (run, GOAL, True)
        assert work["conversation"]
        assert work["project"] == str(main)
        assert work["branch"] not in (None, "trunk")
        desk.http("DELETE", f"/loop/runs/{run}")
        desk.wait_event("activity.changed", 60, subject=run, live=False)


def files_by_kind(desk):
    listed = desk.get("/parallel-work/activities")["activities"]
    return {work["kind"]: sorted(work["files"]) for work in listed}


@pytest.mark.needs("claude", "bwrap")
@pytest.mark.parametrize("confine", [True, False])
def test_what_a_run_edits_in_the_shell_of_its_worktree_collides_until_it_is_committed(
    desk, confine
):
    main = repository(desk.project)
    git(main, "config", "user.name", "Owner")
    git(main, "config", "user.email", "owner@example.com")
    steps = [
        shell("touch early && git add early && git commit -qm Early"),
        shell("echo more >> poem.txt"),
        shell(HELD),  # it waits here, in mid-turn
        shell("touch late"),
        reply("Done for now."),
        shell(HELD),
    ]
    with scripted(desk, steps):
        desk.configure(flags={"loop": "on", "overlap": "on"}, policy={"ask": [HELD]})
        desk.configure(loop={"min_turn_interval": 0, "confine": confine}).start()
        order = {"goal": GOAL, "agent": "claude-code", "cwd": str(main), "worktree": True}
        run = desk.post("/loop/runs", order | {"setup": "touch from-setup"})["runId"]
        held = desk.wait_pending(90)
        assert files_by_kind(desk) == {"run": ["early", "poem.txt"]}
        # A confined run's commits reach its branch when the turn ends.
        assert uncommitted_of(desk, run) == (["early", "poem.txt"] if confine else ["poem.txt"])
        assert not list(desk.home.rglob("archive.db"))

        visitor = Worker(desk, "visitor", cwd=Path(desk.get(f"/loop/runs/{run}")["worktree"]))
        visitor.prompt("Darken the sidebar colours")
        visitor.run("touch own; echo mine >> poem.txt")
        (notice,) = until(lambda: notices_about(desk, "editing the same file"), 60)
        assert notice["text"].endswith("edits in poem.txt")

        desk.cli("deny", held["id"])
        desk.wait_event("loop.turn", 90)
        desk.wait_event("overlap.cleared", 60)
        visitor.stop()
        assert files_by_kind(desk) == {
            "run": ["early", "late", "poem.txt"],
            "conversation": ["own", "poem.txt"],
        }
        assert uncommitted_of(desk, run) == []
        assert visitor.changed() == {"own": "added", "poem.txt": "modified"}
        desk.http("DELETE", f"/loop/runs/{run}")
        desk.wait_event("loop.ended", 60)
