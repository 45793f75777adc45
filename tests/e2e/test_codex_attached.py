"""Conversations that a person starts, on the real Codex CLI."""

import json
import time

import pytest

from tests.e2e import codex_cli as codex
from tests.e2e.codex_cli import escalated, headless, reply, scripted, served_tokens, shell
from tests.harness import until

pytestmark = pytest.mark.needs("codex")


def doctor(desk):
    return desk.cli("doctor", status=None).stdout


def test_attach_appends_and_doctor_follows_trust_and_time_outs(desk):
    path = desk.user_home / ".codex" / "hooks.json"
    mine = {"hooks": [{"type": "command", "command": "true"}]}
    with scripted(desk, []):
        path.write_text(json.dumps({"hooks": {"PreToolUse": [mine]}}))
        codex.trust_hooks(desk)
        said = desk.start().cli("attach", "codex").stdout
        assert "installed, not yet trusted" in said and "Hooks need review" in said
        trusted = [h["command"] for h in codex.listed_hooks(desk) if h["trustStatus"] == "trusted"]
        assert trusted == ["true"]
        assert "installed, not yet trusted" in doctor(desk)
        codex.trust_hooks(desk)
        installed = path.read_text()
        assert "installed and trusted" in desk.cli("attach", "codex").stdout
        assert path.read_text() == installed
        said = doctor(desk)
        assert "installed and trusted" in said and "its hooks reach the daemon" in said
        desk.reconfigure(approvals={"timeout": "12h"}, agents={"codex": {"env": {"PATH": "/none"}}})
        said = doctor(desk)
        assert "PreToolUse times out before" in said and "default_exec_yield_time_ms" in said
        assert "the daemon cannot start it" in said


def test_a_tap_after_more_than_a_minute_still_decides(desk, phone):
    outside = desk.user_home / "outside"
    steps = [escalated(f"touch {outside}"), escalated("touch denied"), reply("Done.")]
    with scripted(desk, steps) as model:
        codex.attach(desk.use_telegram(phone).start())
        with headless(desk, "Make the files.") as process:
            card = phone.wait_message("outside", button="Allow", timeout=60)
            assert "sandbox" in card.text
            time.sleep(62)  # past the yield of code mode, and past the hold at the desk
            assert len(model.requests) == 1
            phone.tap(card.labels[0])
            phone.tap(phone.wait_message("touch denied", button="Deny", timeout=60).labels[1])
            assert process.wait(60) == 0
    assert outside.exists() and not (desk.project / "denied").exists()
    assert "The owner denied this" in json.dumps(model.requests[-1])


def test_one_card_a_call_with_its_own_directory_and_every_token_once(desk):
    folder = desk.project / "sub"
    folder.mkdir()
    desk.configure(policy={"judge_all": True})
    patch = "*** Begin Patch\n*** Add File: notes.txt\n+hello\n*** End Patch\n"
    steps = [escalated("touch here", workdir="sub"), codex.tool("apply_patch", patch)]
    with scripted(desk, [*steps, reply("Done."), reply("Again.")]) as model:
        codex.attach(desk.start())
        desk.cli("away")
        with headless(desk, "Make the files.") as process:
            card = desk.wait_pending(60)
            assert (card["cwd"], card["project"]) == (str(folder), str(desk.project))
            assert "sandbox" in card["caution"]
            desk.post(f"/conversations/{card['conversation']}/messages", {"text": "Use tabs."})
            desk.kill()
            desk.start().decide(card)
            card = desk.wait_pending(60)
            assert (card["kind"], card["command"]) == ("write", patch.strip())
            desk.decide(card)
            handle = json.loads(process.communicate(timeout=60)[0].splitlines()[0])["thread_id"]
        codex.run_headless(desk, "resume", handle, "Once more.")
    assert (folder / "here").exists() and (desk.project / "notes.txt").exists()
    assert "Use tabs." in json.dumps(model.requests[1])
    assert len(desk.events("approval.decided")) == 2
    assert not any(event["detail"]["typed"] for event in desk.events("turn.started"))
    until(lambda: desk.get("/cost")["today"]["tokens"] == served_tokens(model) == 440)


def test_a_spent_quota_ends_the_turn_although_no_hook_says_so(desk):
    resets = int(time.time()) + 3600
    window = {"used-percent": 100, "window-minutes": 10080, "reset-at": resets}
    limit = {
        "error": {"status": 429, "body": {"error": {"type": "usage_limit_reached"}}},
        "headers": {f"x-codex-secondary-{name}": value for name, value in window.items()},
    }
    with scripted(desk, [limit]):
        codex.attach(desk.start())
        codex.run_headless(desk, "Go.")
    desk.wait_event("turn.ended", failure="rate-limit", resetsAt=resets)


def test_a_broken_hook_changes_nothing_unless_strict(desk):
    steps = [shell("touch lax"), reply("Done."), shell("touch strict"), reply("Done.")]
    with scripted(desk, steps) as model:
        codex.attach(desk)
        (desk.home / "hook.py").unlink()
        codex.run_headless(desk, "Go.")
        codex.attach(desk, "--strict")
        codex.run_headless(desk, "Go.")
    assert len(model.requests) == 4
    assert (desk.project / "lax").exists() and not (desk.project / "strict").exists()


@pytest.mark.needs("tmux")
def test_at_the_desk_the_hook_gives_way_to_the_dialog(desk):
    desk.configure(approvals={"desk_hold": "1s"})
    with scripted(desk, [escalated("touch typed"), reply("Done.")]):
        codex.attach(desk.start())
        desk.cli("away")
        with codex.terminal(desk, prompt="Make the file.") as window:
            desk.wait_event("conversation.waiting", timeout=60)
            window.wait_for("Would you like to run")
            assert not desk.pending()
            assert "this prompt has ended away" in window.screen()
            until(lambda: window.press("y") or (desk.project / "typed").exists(), 30)
            desk.wait_event("turn.ended", timeout=30)
    (started,) = desk.events("turn.started")
    assert started["detail"]["typed"] and started["detail"]["pid"]
