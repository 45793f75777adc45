import pytest

from tests.e2e.claude_cli import finish, headless, reply, scripted, shell, told

pytestmark = pytest.mark.needs("claude")


def test_allow_runs_the_command_and_deny_does_not(desk):
    with scripted(desk, [shell("touch yes"), shell("touch no"), reply("Done.")]) as model:
        desk.start().cli("attach", "claude-code")
        with headless(desk) as claude:
            desk.decide(desk.wait_pending(60))
            desk.decide(desk.wait_pending(60), allow=False, reason="not that one")
            assert finish(claude)["result"] == "Done."
    assert [path.name for path in desk.project.iterdir()] == ["yes"]
    assert "not that one" in told(model)
