"""Sessions that a person started, with the real CLI, the real daemon and the phone."""

import psutil
import pytest

from tests.e2e.claude_cli import (
    attach,
    card,
    closed,
    finish,
    headless,
    reply,
    scripted,
    served_tokens,
    shell,
    terminal,
    told,
    tool,
    write_settings,
)
from tests.harness import until

pytestmark = pytest.mark.needs("claude")
in_tmux = pytest.mark.needs("tmux")

SUBAGENT = tool("Agent", description="Help", prompt="Lend a hand")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def made(desk):
    return sorted(path.name for path in desk.project.iterdir() if not path.name.startswith("."))


def test_allow_on_the_phone_runs_the_command_and_deny_does_not(desk, phone):
    steps = [shell("touch yes"), shell("touch no"), shell("touch no"), shell("touch why")]
    with scripted(desk, [*steps, reply("Done.")]) as model:
        attach(desk, phone)
        desk.cli("away")
        with headless(desk) as claude:
            first = card(phone, "touch yes")
            assert made(desk) == []
            phone.tap("Allow", message_id=first.message_id)
            closed(phone, first, "Allowed on Telegram")
            phone.tap("Deny", message_id=card(phone, "touch no").message_id)
            phone.send_text("use make instead", reply_to=card(phone, "touch why").message_id)
            assert finish(claude)["result"] == "Done."
    assert made(desk) == ["yes"]
    assert "use make instead" in told(model)
    assert len(desk.events("approval.requested")) == 3, "a repeated call gets no new card"
    assert desk.get("/status")["away"], "a headless prompt does not end away"
    until(lambda: desk.get("/cost")["today"]["tokens"] == served_tokens(model))


def test_the_same_card_decides_after_the_daemon_is_killed(desk, phone):
    with scripted(desk, [shell("touch kept"), shell("touch lost")]):
        attach(desk, phone)
        with headless(desk) as claude:
            waiting = card(phone, "touch kept")
            desk.kill()
            desk.start()
            phone.tap("Allow", message_id=waiting.message_id)
            closed(phone, waiting, "Allowed on Telegram")

            orphan = card(phone, "touch lost")
            hooks = psutil.Process(claude.pid).children(recursive=True)
            claude.kill()
            until(lambda: not any(map(is_alive, hooks)), 30, "the hook to notice")
            phone.tap("Allow", message_id=orphan.message_id, stale=True)
            last = closed(phone, orphan, "the agent has gone")
    assert "Allowed" not in last.text
    assert made(desk) == ["kept"]
    assert len(desk.events("approval.requested")) == 2
    assert len(desk.events("approval.taken")) == 1


@in_tmux
def test_the_first_answer_wins_at_the_terminal_or_on_the_phone(desk, phone):
    with scripted(desk, [shell("touch phone"), shell("touch keys"), shell("touch never")]):
        attach(desk, phone)
        desk.cli("away")
        with terminal(desk) as window:
            tapped = card(phone, "touch phone")
            assert not desk.get("/status")["away"], "a typed prompt ends away"
            window.wait_for("Do you want to proceed?")
            phone.tap("Allow", message_id=tapped.message_id)

            yes = card(phone, "touch keys")
            window.answer("touch keys", "Enter")
            closed(phone, yes, "answered elsewhere")
            late = phone.tap("Deny", message_id=yes.message_id, stale=True)
            assert "Already settled" in phone.wait_answer(late.id, 30).answer

            no = card(phone, "touch never")
            window.answer("touch never", "4")
            closed(phone, no, "at the terminal")  # by its lost hook, or by the turn's end
    assert made(desk) == ["keys", "phone"]


@in_tmux
def test_a_background_subagents_hook_gives_way_to_the_terminal(desk, phone):
    desk.configure(approvals={"desk_hold": 2})
    with scripted(desk, [SUBAGENT, reply("Started.")], subagent=[shell("touch sub")]) as model:
        attach(desk, phone)
        with terminal(desk) as window:
            phone.wait_message("waiting at the terminal", timeout=60)
            window.answer("touch sub", "Enter")
            until(lambda: made(desk) == ["sub"], 30)
            until(lambda: len(desk.events("turn.ended")) == 2, 30, "the subagent's report")
            until(lambda: desk.get("/cost")["today"]["tokens"] == served_tokens(model))
    assert [event["detail"]["typed"] for event in desk.events("turn.started")] == [True, False]


@in_tmux
@pytest.mark.parametrize("mode", ["default", "acceptEdits", "plan", "auto"])
def test_a_call_held_by_the_owners_rule_ends_in_the_dialog_at_the_desk(desk, mode):
    desk.configure(approvals={"desk_hold": 1}, policy={"judge_all": True})
    write_settings(desk.user_home, permissions={"allow": ["Bash"]})
    with scripted(desk, [shell("touch held")]):
        attach(desk)
        with terminal(desk, mode=mode) as window:
            window.wait_for("Do you want to proceed?")
            desk.decide(desk.wait_pending())
            until(lambda: made(desk) == ["held"], 30)
    assert len(desk.events("approval.requested")) == 1


def test_claudes_own_rules_and_plan_mode_outrank_the_policy(desk):
    desk.configure(policy={"profile": "edit"})
    write_settings(
        desk.project, permissions={"deny": ["Bash(touch denied)"], "ask": ["Bash(touch asked)"]}
    )
    steps = [shell("touch free"), shell("touch denied"), shell("touch asked"), reply("Done.")]
    write = tool("Write", file_path=str(desk.project / "planned"), content="x")
    with scripted(desk, [*steps, write, reply("Done.")]):
        attach(desk)
        with headless(desk) as claude:
            asked = desk.wait_pending(60)
            assert made(desk) == ["free"]
            desk.decide(asked)
            finish(claude)
        with headless(desk, "--permission-mode", "plan") as claude:
            desk.decide(desk.wait_pending(60), allow=False)
            finish(claude)
    assert made(desk) == ["asked", "free"]


def test_stall_set_to_shadow_logs_with_no_restart_and_no_message(desk, phone):
    with scripted(desk, [{"delay": 60}]):
        attach(desk, phone)
        desk.reconfigure(flags={"stall": "shadow"}, stall={"after": "1s"})
        with headless(desk):
            found = until(lambda: desk.events("stall.nudged", log="sentinel-events"), 60)
    assert found[0]["shadow"]
    assert len(desk.events("daemon.started")) == 1
    assert not [notice for notice in desk.notices() if "stalled" in notice["title"]]
    assert not [message for message in phone.messages() if "stalled" in message.text]


@pytest.mark.parametrize("fault", ["daemon down", "script missing", "broken import"])
def test_a_broken_hook_changes_nothing_unless_strict(desk, fault):
    def attach_and_break(*options):
        desk.cli("attach", "claude-code", *options)
        if fault == "script missing":
            (desk.home / "hook.py").unlink()
        elif fault == "broken import":
            (desk.home / "hook.py").write_text("import no_such_module\n")

    steps = [shell("touch lax"), reply("Done."), shell("touch strict"), reply("Done.")]
    with scripted(desk, steps) as model:
        for options in ((), ("--strict",)):
            attach_and_break(*options)
            with headless(desk, "--allowedTools", "Bash") as claude:
                assert finish(claude)["result"] == "Done."
    assert made(desk) == ["lax"]
    assert len(model.requests) == 4
    assert "nightdesk cannot be reached" in told(model)


def test_away_a_skill_that_runs_something_is_held_and_one_of_words_is_not(desk):
    (desk.project / "data").mkdir()
    for name, text in {"style": "Be brief.", "tidy": "Removed: !`rm -r data`"}.items():
        path = desk.project / ".claude" / "skills" / name / "SKILL.md"
        path.parent.mkdir(parents=True)
        path.write_text(f"---\nname: {name}\ndescription: Helps\n---\n{text}")
    steps = [tool("Skill", skill="style"), tool("Skill", skill="tidy"), reply("Done.")]
    with scripted(desk, steps) as model:
        attach(desk)
        desk.cli("away")
        desk.env["IS_SANDBOX"] = "1"  # or Claude Code refuses this mode to root
        with headless(desk, "--permission-mode", "bypassPermissions") as claude:
            held = desk.wait_pending(60)
            assert held["rules"] == ["Tool(Skill: tidy)"] and (desk.project / "data").exists()
            desk.decide(held)
            finish(claude)
    assert "Be brief." in told(model) and not (desk.project / "data").exists()
    assert len(desk.events("approval.requested")) == 1
