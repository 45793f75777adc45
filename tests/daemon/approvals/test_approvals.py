"""Approvals as the owner meets them: at the command line, and as cards on the phone."""

import json
import signal
import subprocess
from datetime import UTC, datetime, timedelta

from tests.harness import NIGHTDESK, until


def test_ask_waits_and_approve_answers_with_no_config(desk):
    (desk.home / "config.toml").unlink()
    desk.env["NIGHTDESK_SERVER__PORT"] = "0"
    desk.cli("status", status=3)
    desk.start()
    for verb, status in (("approve", 0), ("deny", 1)):
        with subprocess.Popen([NIGHTDESK, "ask", "Ship \x1b[2Jit?"], env=desk.env) as asker:
            approval = desk.wait_pending()
            assert "Ship ⟨U+001B⟩[2Jit?" in desk.cli("pending").stdout
            desk.kill()
            desk.start()
            desk.cli(verb, approval["id"])
            assert asker.wait(30) == status
    assert "Already settled" in desk.cli("approve", approval["id"], status=1).stderr
    assert "expired" in desk.cli("ask", "Late?", "--timeout", "0.2s", status=1).stdout


def test_an_answer_to_a_script_that_was_hung_up_is_not_called_allowed(desk, phone):
    desk.use_telegram(phone).start()
    with subprocess.Popen([NIGHTDESK, "ask", "Ship it?"], env=desk.env) as asker:
        approval = desk.wait_pending()
        desk.cli("away")
        phone.wait_message("Ship it?", button="Allow", timeout=20)
        asker.send_signal(signal.SIGHUP)
    desk.cli("approve", approval["id"], status=None)

    # On a slow machine the card may close before the answer comes.
    card = phone.wait_message("has gone", timeout=30)
    assert "Allowed" not in card.text and not card.labels


def test_rules_from_a_card_can_be_listed_suggested_and_removed(desk, phone):
    desk.use_telegram(phone).start()
    for label, elsewhere in (
        ("For this conversation", "pending"),
        ("Always in this project", "allowed"),
    ):
        asked = desk.ask("pytest -q", conversation=label)
        card = phone.wait_message(asked["id"], button=label, timeout=20)
        assert card.labels[:2] == ["Allow", "Deny"]
        phone.tap(label, message_id=card.message_id)
        assert desk.get(f"/approvals/{asked['id']}?wait=20")["status"] == "allowed"
        assert desk.ask("pytest tests", conversation=label)["status"] == "allowed"
        assert desk.ask("pytest tests", conversation="another")["status"] == elsewhere
    assert (
        desk.post("/approvals", {"tool": "shell", "command": "pytest", "cwd": "/srv/x"})["status"]
        == "pending"
    )
    for rule in json.loads(desk.cli("policy", "rules", "--json").stdout)["rules"]:
        desk.cli("policy", "remove", rule["id"])
    desk.decide(desk.ask("pytest -x"))
    assert '"pytest *",  # approved 3 times' in desk.cli("policy", "suggest").stdout


def test_the_grace_period_and_away(desk, phone):
    desk.use_telegram(phone).configure(approvals={"grace": "1h"}).start()
    desk.decide(desk.ask("rm answered-at-the-desk"))
    desk.ask("rm still-waiting")
    desk.cli("notify", "marker")
    phone.wait_message("marker", timeout=20)
    assert len(phone.messages()) == 1
    desk.cli("away")
    phone.wait_message("still-waiting", timeout=20)
    assert len(phone.messages()) == 2


def test_quiet_hours_hold_routine_notices_and_ring_again_at_their_end(desk, phone):
    now = datetime.now(UTC)
    hours = f"{now - timedelta(hours=1):%H:%M}-{now + timedelta(hours=1):%H:%M}"
    desk.use_telegram(phone).configure(timezone="UTC", notices={"quiet_hours": hours}).start()
    desk.cli("notify", "routine")
    asked = desk.ask("git push")
    assert phone.wait_message("git push", timeout=20).silent and len(phone.messages()) == 1
    desk.reconfigure(notices={"quiet_hours": None})
    phone.wait_message("routine", timeout=20)
    phone.wait_for(lambda message: "git push" in message.text and not message.silent, timeout=20)
    desk.decide(asked)
    until(lambda: not any(message.labels for message in phone.messages()))
