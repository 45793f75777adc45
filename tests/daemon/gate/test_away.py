"""What being away holds, how it ends, and what must go on holding through faults."""

import json
import os
import time

import pytest

from tests.daemon.gate.test_faults import locked, shift_clock
from tests.daemon.test_without_daemon import AGENTS, call, refusal
from tests.harness import until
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


def spend(desk, session, usd):
    """A transcript with one reply of this price, and the hook that makes the daemon read it."""
    desk.reconfigure(budget={"prices": {"priced": {"input": usd, "output": 0}}})
    message = {"id": f"msg_{session}", "model": "priced", "usage": {"input_tokens": 10**6}}
    path = desk.user_home / f"{session}.jsonl"
    path.write_text(json.dumps({"type": "assistant", "message": message}) + "\n")
    Agent(desk, session).send("SessionStart", transcript_path=str(path))
    desk.wait_event("usage.recorded")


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
    desk.configure(budget={"daily_usd": 1}, flags=dict.fromkeys(AGENTS[1:], "off")).start()
    desk.post("/bedtime")
    assert "returns once nothing has been typed for 5m" in type_prompt(desk)["systemMessage"]
    assert phone.wait_message("Away has ended", timeout=30).silent
    assert not (desk.home / "away").exists()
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
        bench.core.reports.prompt(bench.speaker, "hello", typed=True)
        if ending == "back":
            assert desk.returns_at == bench.now + 300
            desk.set_away(False, by="cli")
        assert not desk.away and desk.returns_at is None
    desk.set_away(True, by="cli")
    desk.set_away(False, by="cli")
    assert [title.split(":")[0] for title in bench.titles()] == [
        *["Away has ended"] * 3,
        "Away was ended by cli",
    ]


def test_a_stop_a_denial_and_the_ceiling_hold_while_the_database_is_locked(desk):
    desk.configure(budget={"daily_usd": 1}).start()
    assert [refusal(call(desk, agent, "ls")) for agent in AGENTS] == [None] * 3
    desk.post("/conversations/all/stop")
    refused = Agent(desk, "refused")
    waiting = refused.open("PermissionRequest", "make")
    desk.decide(desk.wait_pending(), allow=False)
    outcome(waiting)
    with locked(desk):
        assert all("has stopped" in refusal(call(desk, agent, "ls")) for agent in AGENTS)
        assert ruling(refused.send("PreToolUse", "make")) == "deny"
        assert ruling(refused.send("PreToolUse", "ls")) is None
    spend(desk, "s1", 6)
    desk.post("/desk/away")
    with locked(desk):
        for agent in AGENTS:
            assert "ceilings" in refusal(call(desk, agent, "ls", session_id="new"))


def test_a_call_with_no_session_id_is_judged_and_what_would_be_held_is_refused(desk):
    desk.configure(policy={"deny": ["terraform *"], "ask": ["make *"]}).start()
    for agent in AGENTS:
        for session in ("", None, 7):
            assert "denies" in refusal(call(desk, agent, "terraform apply", session_id=session))
        assert "names no session" in refusal(call(desk, agent, "make", session_id=""))
        assert refusal(call(desk, agent, "ls", session_id="")) is None
    assert desk.get("/status")["conversations"] == []


@pytest.mark.parametrize("name", ["config.toml", ".env"])
@pytest.mark.parametrize("content", [None, "", "\ufeff\r\n"])
def test_settings_stay_while_their_file_is_missing_or_empty(desk, name, content):
    (desk.home / ".env").write_text('NIGHTDESK_POLICY__ASK=["make *"]\n')
    desk.configure(policy={"deny": ["terraform *"]}).start()
    path = desk.home / name
    saved = path.read_text()
    path.unlink()
    if content is not None:
        path.write_text(content)
    assert "missing or empty" in until(lambda: desk.get("/status")["configError"])
    assert desk.ask("terraform apply")["status"] == "denied"
    assert "your rule" in desk.ask("make")["why"]
    assert desk.http("POST", "/flags/stall", {"mode": "on"})[0] == 400
    path.write_text(saved)
    until(lambda: not desk.get("/status")["configError"])
    assert not desk.events("config.loosened")


def test_a_start_without_the_config_is_fresh_at_the_desk_and_refused_while_away(desk):
    desk.configure(policy={"deny": ["terraform *"]}).start().cli("away")
    desk.stop()
    (desk.home / "config.toml").unlink()
    desk.env["NIGHTDESK_SERVER__PORT"] = "0"
    assert "missing or empty" in desk.cli("run", status=1).stderr
    desk.cli("back")
    assert desk.start().ask("terraform apply")["status"] == "pending"
    desk.wait_event("config.loosened")


@pytest.mark.parametrize("name", ["config.toml", ".env"])
def test_a_named_pipe_in_place_of_a_file_is_refused_at_once(desk, name):
    (desk.home / name).unlink(missing_ok=True)
    os.mkfifo(desk.home / name)
    assert "a pipe or a device" in desk.cli("run", status=2).stderr
