import pytest

from tests.e2e.claude_cli import reply, scripted, shell
from tests.sentinels.checkouts import repository

GOAL = "Paginate the invoice listing"


@pytest.mark.needs("claude")
def test_a_run_and_its_conversation_are_one_activity(desk):
    main = repository(desk.project)
    with scripted(desk, [shell("git push"), reply("No luck.")]):
        desk.configure(flags={"loop": "on"}).start()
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
