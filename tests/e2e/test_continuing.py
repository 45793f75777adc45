"""Each real agent goes on with its conversation after its checkout has been removed."""

import pytest

from tests.e2e.test_loop import each_agent, prepared
from tests.sentinels.loop.mornings import done, shop
from tests.sentinels.loop.stage import git

pytestmark = pytest.mark.needs("bwrap", "git")


@each_agent
def test_a_confined_run_that_only_asked_is_continued(desk, agent):
    stage, cli = prepared(desk, agent)
    project = shop(desk)
    steps = [cli.reply("Heron or egret?"), cli.shell("touch heron"), cli.reply("Made.")]
    with cli.scripted(desk, steps) as model:
        desk.start()
        asked = stage.wait(stage.add("Draw a bird", maxTurns=1), timeout=240)
        assert asked["confined"] and (asked["worktree"], asked["branch"]) == (None, None)
        done(stage, asked, "continue", text="The first.")
        run = stage.wait(asked["runId"], timeout=240)

    last = cli.told(model)
    assert "Heron or egret?" in last and "The first." in last
    assert run["conversation"] == asked["conversation"]
    assert git(project, "diff", "--name-only", "main", run["branch"]) == "heron"
