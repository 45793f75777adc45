"""Auto mode with the real CLI. The fake model scripts what the safety check says."""

import pytest

from tests.e2e.claude_cli import (
    attach,
    card,
    closed,
    finish,
    headless,
    reply,
    scripted,
    shell,
    terminal,
    told,
)
from tests.e2e.test_claude_approvals import made
from tests.harness import until

pytestmark = pytest.mark.needs("claude")
in_tmux = pytest.mark.needs("tmux")

AUTO = ("--permission-mode", "auto")


def checked(command, check, **step):
    return {**shell(command), "check": check, **step}


def test_at_the_desk_the_check_decides_and_a_block_or_failure_is_an_event(desk):
    steps = [checked(f"touch {check}", check) for check in ("allow", "block", "fail")]
    with scripted(desk, [*steps, checked("ls", "block"), reply("Done.")]):
        attach(desk)
        with headless(desk, *AUTO) as claude:
            finish(claude)
    assert made(desk) == ["allow"]
    desk.wait_event("conversation.ended")
    blocked = {e["detail"]["summary"]: e["detail"]["reason"] for e in desk.events("call.blocked")}
    assert blocked == {"touch block": "Scripted block", "touch fail": "Classifier unavailable"}
    assert not desk.events("approval.requested")


def test_away_a_block_is_a_card_that_allows_one_retry_and_says_what_allow_overrides(desk, phone):
    (desk.project / "old").touch()
    steps = [
        checked("echo x >> log", "block", repeat=3),
        checked('python3 -c \'open("passed", "w")\'', "allow"),
        checked("rm old", "block"),
        reply("Done."),
    ]
    with scripted(desk, steps) as model:
        attach(desk, phone)
        desk.cli("away")
        with headless(desk, *AUTO) as claude:
            first = card(phone, "echo x")
            assert "Allow overrides" in first.text and "Scripted block" in first.text
            desk.kill()
            desk.start()
            phone.tap("Allow", message_id=first.message_id)
            closed(phone, first, "Allowed on Telegram")
            phone.send_text("once is enough", reply_to=card(phone, "echo x").message_id)
            risky = card(phone, "rm old")
            assert "Allow overrides auto mode's safety check, which has not seen" in risky.text
            phone.tap("Allow", message_id=risky.message_id)
            assert finish(claude)["result"] == "Done."
    assert made(desk) == ["log", "passed"] and (desk.project / "log").read_text() == "x\n"
    assert "once is enough" in told(model)
    assert len(desk.events("approval.requested")) == 3
    (who,) = desk.get("/conversations")["conversations"]
    retry = desk.get(f"/conversations/{who['id']}/turns/1")["calls"][1]
    assert (retry["summary"], retry["by"]) == ("echo x >> log", "owner")


@in_tmux
def test_a_dialog_that_has_no_card_reaches_the_phone(desk, phone):
    with scripted(desk, [reply("Ready."), checked("touch a", "fail"), reply("Done.")]):
        attach(desk, phone)
        with terminal(desk, mode="auto") as window:
            desk.wait_event("turn.ended", timeout=60)
            desk.cli("away")
            window.type("carry on")
            window.wait_for("this prompt has ended away")
            notice = phone.wait_message("is waiting at the terminal", timeout=60)
            assert not desk.pending()
            window.tmux("send-keys", "Down", "Enter")  # "No" comes first
            closed(phone, notice, "answered at the terminal")
    assert made(desk) == ["a"]


@in_tmux
def test_a_session_whose_check_never_answers_reaches_the_phone(desk, phone):
    with scripted(desk, [shell("python3 -c pass"), reply("Done.")]):
        attach(desk, phone)
        with terminal(desk, mode="auto"):
            phone.wait_message("is waiting at the terminal", timeout=60)


@in_tmux
def test_the_card_of_a_dialog_that_refuses_itself_closes(desk, phone):
    """The third block in a row opens a dialog, which gives up after two minutes."""
    with scripted(desk, [*(checked(f"touch {name}", "block") for name in "abc"), reply("Done.")]):
        attach(desk, phone)
        with terminal(desk, mode="auto"):
            waiting = card(phone, "touch c")
            assert "which may have blocked this call" in waiting.text
            desk.cli("away")
            until(lambda: len(desk.events("call.blocked")) == 3, 200)
            closed(phone, waiting, "Closed")
            late = phone.tap("Allow", message_id=waiting.message_id, stale=True)
            assert "Already settled" in phone.wait_answer(late.id, 30).answer
            desk.wait_event("turn.ended", timeout=60)
    assert made(desk) == [] and not desk.pending()
    assert not [message for message in phone.messages() if "waiting at the" in message.text]


def test_ten_failures_end_the_turn_with_a_notice(desk, phone):
    with scripted(desk, [checked("touch a", "fail", repeat=-1)]):
        attach(desk, phone)
        desk.configure(notices={"long_turn": "1h"}).cli("away")
        with headless(desk, *AUTO) as claude:
            claude.communicate(timeout=280)
    assert desk.wait_event("turn.ended")["detail"]["failure"] == "error"
    assert "no safety verdict" in phone.wait_message("failed after", timeout=30).text
    assert len(desk.events("call.blocked")) == 10 and not desk.events("approval.requested")
