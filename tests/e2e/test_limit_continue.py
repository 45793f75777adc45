"""Continue, on the real Claude Code."""

import pytest

from tests.e2e.claude_cli import reply, scripted, shell, terminal, told
from tests.harness import until
from tests.sentinels.sessions import notices_about, press

pytestmark = pytest.mark.needs("claude", "tmux")


def start(desk):
    desk.configure(flags={"limit": "on"}, limit={"retry_after": 1}).start()
    desk.cli("attach", "claude-code")


def the_offer(desk):
    return until(lambda: notices_about(desk, "has not continued"), 60)[0]


def stopped_by_a_limit(desk):
    """The offer for a session whose terminal has since been closed."""
    start(desk)
    with terminal(desk, prompt="Paint the shed"):
        offer = the_offer(desk)
    desk.wait_event("conversation.ended", 60)
    return offer


def test_an_open_terminal_is_woken(desk):
    with scripted(desk, [{"status": 429}, reply("Painted.")]):
        start(desk)
        with terminal(desk) as window:
            press(desk, the_offer(desk), "Continue")
            window.wait_for("Painted.")
            desk.wait_event("limit.finished", outcome="woke")


def test_the_session_is_resumed_under_the_policy(desk):
    with scripted(desk, [{"status": 429}, shell("touch painted"), reply("Painted.")]) as model:
        assert "Continuing" in press(desk, stopped_by_a_limit(desk), "Continue")
        approval = desk.wait_pending(90)
        assert not (desk.project / "painted").exists()
        desk.decide(approval)
        (notice,) = until(lambda: notices_about(desk, "has finished"), 90)
        assert notice["block"] == "Painted."
        assert (desk.project / "painted").exists()
        assert "Paint the shed" in told(model)


def test_the_budget_ends_the_turn(desk):
    costly = shell("touch painted") | {"usage": {"output_tokens": 5000}}
    with scripted(desk, [{"status": 429}, costly]):
        offer = stopped_by_a_limit(desk.configure(budget={"daily_tokens": 1000}))
        press(desk, offer, "Continue")
        (notice,) = until(lambda: notices_about(desk, "did not finish"), 90)
        assert "daily_tokens" in notice["text"]
        assert not (desk.project / "painted").exists()


def test_a_restart_in_mid_turn_is_reported(desk):
    with scripted(desk, [{"status": 429}, shell("touch painted")]):
        press(desk, stopped_by_a_limit(desk), "Continue")
        desk.wait_pending(90)
        desk.kill()
        desk.start()
        until(lambda: notices_about(desk, "did not finish"))
        assert not (desk.project / "painted").exists()


def test_the_loops_cap_on_metered_runs_ends_the_turn_too(desk):
    costly = shell("touch painted") | {"usage": {"output_tokens": 50_000}}
    with scripted(desk, [{"status": 429}, costly]):
        offer = stopped_by_a_limit(desk.configure(loop={"metered_usd": 0.05}))
        press(desk, offer, "Continue")
        (notice,) = until(lambda: notices_about(desk, "did not finish"), 90)
        assert "metered_usd" in notice["text"] and "$0.05" in notice["text"]
        assert not (desk.project / "painted").exists()
