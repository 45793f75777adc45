"""What being away holds, and how it ends and returns."""

import time

import pytest

from tests.daemon.conditions import shift_clock, spend
from tests.daemon.test_without_daemon import AGENTS, call, refusal
from tests.hooks import Agent, outcome, ruling

BYPASS = {"permission_mode": "bypassPermissions"}
UNSEEN_COMMANDS = (
    "python3 clean.py",
    "./cleanup.sh",
    "php artisan migrate:fresh",
    "python manage.py flush",
    "grm -rf build",
    "cmd.exe /c rd /s /q x",
)
UNSEEN_TOOLS = {
    "PowerShell": {"command": "git push --force"},
    "ExitWorktree": {"action": "remove", "discard_changes": True},
    "Agent": {"prompt": "Tidy up", "isolation": "remote"},
    "mcp__tracker__delete_project": {"id": 7},
}


def type_prompt(desk, session="typist"):
    payload = Agent(desk, session).payload("UserPromptSubmit", prompt="one more thing")
    terminal = {"X-Nightdesk-Env-CLAUDE-CODE-ENTRYPOINT": "cli"}
    return desk.post("/hooks/claude-code", payload, token="agent", headers=terminal)


def test_what_the_policy_cannot_see_into_is_held_only_where_nobody_else_would_look(desk):
    desk.configure(policy={"profile": "commit"}).start()
    calls = [{"tool_name": "Bash", "tool_input": {"command": c}} for c in UNSEEN_COMMANDS]
    calls += [{"tool_name": name, "tool_input": given} for name, given in UNSEEN_TOOLS.items()]
    agent = Agent(desk)
    assert {ruling(agent.send("PreToolUse", **call, **BYPASS)) for call in calls} <= {None, "deny"}
    desk.post("/desk/away")
    for mode in ("default", "acceptEdits", "auto", "dontAsk"):
        assert ruling(agent.send("PreToolUse", "python3 clean.py", permission_mode=mode)) is None
    for number, fields in enumerate(calls):
        mode = BYPASS if number else {"permission_mode": "aModeOfNextYear"}
        waiting = Agent(desk, f"s{number}").open("PreToolUse", **fields, **mode)
        desk.decide(desk.wait_pending(), allow=False)
        assert outcome(waiting) == "deny", fields
    assert ruling(agent.send("PreToolUse", "npm test", **BYPASS)) == "allow"


@pytest.mark.parametrize("agent", AGENTS)
def test_the_rule_on_such_a_card_lets_that_script_through_and_no_other(desk, agent):
    desk.start().post("/desk/away")
    first = call(desk, agent, "python3 report.py")
    desk.decide(desk.wait_pending(), remember="project")
    assert refusal(first) is None
    assert refusal(call(desk, agent, "python3 report.py")) is None
    other = call(desk, agent, "python3 clean.py")
    desk.decide(desk.wait_pending(), allow=False)
    assert refusal(other)


def test_after_bedtime_a_typed_prompt_is_announced_and_away_returns(desk, phone):
    now = time.gmtime()
    quiet = f"{(now.tm_hour - 1) % 24:02}:00-{(now.tm_hour + 2) % 24:02}:00"
    desk.use_telegram(phone).configure(timezone="UTC", notices={"quiet_hours": quiet})
    shift_clock(desk, 0)
    far_off = f"{(now.tm_hour + 12) % 24:02}:00"  # so that no shift reaches a new day or morning
    desk.configure(budget={"daily_usd": 1, "day_starts": far_off}, night={"report_at": far_off})
    desk.configure(flags=dict.fromkeys(AGENTS[1:], "off")).start()
    desk.post("/bedtime")
    assert "returns once nothing has been typed for 5m" in type_prompt(desk)["systemMessage"]
    assert phone.wait_message("Away has ended", timeout=30).silent
    assert not (desk.home / "away").exists()
    risky = Agent(desk).open("PreToolUse", "git push origin fix", **BYPASS)
    desk.decide(desk.wait_pending(), allow=False)
    risky.close()
    spend(desk, "s1", 6)

    shift_clock(desk, 200)
    assert "systemMessage" not in type_prompt(desk)
    desk.stop()
    shift_clock(desk, 400)
    assert "Away returns in 1m" in desk.start().cli("status").stdout
    shift_clock(desk, 600)
    phone.wait_message("Away again", timeout=30)
    assert desk.get("/status")["away"] and (desk.home / "away").exists()
    waiting = Agent(desk).open("PreToolUse", "ls", **BYPASS)
    assert "daily_usd" in desk.wait_pending()["why"]
    waiting.close()


def test_away_stays_ended_after_back_in_the_morning_and_without_bedtime(bench):
    desk = bench.core.desk
    for ending in ("back", "morning", "no bedtime"):
        if ending == "no bedtime":
            desk.set_away(True, by="cli")
        else:
            desk.go_to_bed(bench.now + 8 * 3600, by="cli")
        bench.now += 9 * 3600 if ending == "morning" else 60
        assert ("Away returns" in desk.words_for_typist()) == (ending == "back")
        bench.core.reports.prompt(bench.ref, "hello", typed=True)
        if ending == "back":
            assert desk.returns_at == bench.now + 300
            desk.set_away(False, by="cli")
        assert not desk.away and desk.returns_at is None
    desk.set_away(True, by="cli")
    desk.set_away(False, by="cli")
    assert [title.split(":")[0] for title in bench.titles()] == [
        *["Away has ended"] * 3,
        "Away was ended at the command line",
    ]
