"""Which calls are held, and how their hooks wait."""

import json
import select
import time

from tests.harness import answer, until
from tests.hooks import Agent, outcome, ruling


def is_held(link):
    """Whether no reply has come on this connection so far."""
    return not select.select([link.sock], [], [], 0)[0]


def test_a_denial_is_final_for_the_turn(desk):
    agent = Agent(desk.configure(policy={"profile": "edit", "ask": ["rm *"]}).start())
    agent.send("UserPromptSubmit", prompt="Tidy up")
    link = agent.open("PermissionRequest", "rm a.txt")
    desk.decide(desk.wait_pending(), allow=False, reason="I need it")
    assert "I need it" in json.dumps(answer(link)[1])
    again = agent.send("PreToolUse", "rm a.txt")
    assert ruling(again) == "deny" and "I need it" in json.dumps(again) and not desk.pending()
    detour = agent.open("PreToolUse", "mv a.txt b.txt")
    assert "you denied" in desk.wait_pending()["why"]
    agent.send("UserPromptSubmit", prompt="Go on")
    assert outcome(detour) == "deny"
    assert ruling(agent.send("PreToolUse", "mv a.txt b.txt")) == "allow"


def test_what_is_held_when_the_agent_would_ask_nothing(desk):
    agent = Agent(desk.configure(policy={"ask": ["make *"], "deny": ["npm *"]}).start())
    free = {"permission_mode": "bypassPermissions"}
    assert ruling(agent.send("PreToolUse", "npm i \ud800", **free)) == "deny"
    assert ruling(agent.send("PreToolUse", "git push", **free)) is None
    desk.cli("away")
    assert ruling(agent.send("PreToolUse", "touch a", **free)) is None
    for command in ("git push origin", "make all"):
        link = agent.open("PreToolUse", command, **free)
        desk.decide(desk.wait_pending())
        assert outcome(link) == "allow"
        assert ruling(agent.send("PermissionRequest", command)) == "allow"  # one call, one card
    desk.reconfigure(policy={"judge_all": True}, approvals={"timeout": 0.5})
    assert ruling(agent.send("PreToolUse", "touch a", **free)) == "deny"
    desk.wait_event("approval.expired")
    assert len(desk.events("approval.requested")) == 3


def test_pause_holds_every_call_and_denies_before_the_hook_would_give_up(desk):
    agent = Agent(desk.start())
    desk.cli("pause")
    link, scripted = agent.open("PreToolUse", "ls"), desk.ask("ls")
    unannounced = agent.open("PermissionRequest", "date")
    hurried = desk.http(
        "POST",
        "/hooks/claude-code",
        agent.payload("PreToolUse", "pwd"),
        headers={"X-Nightdesk-Left": "1"},
    )
    until(lambda: len(desk.events("call.held")) == 3, what="all three hooks to be held")
    assert is_held(link) and is_held(unannounced)
    assert scripted["status"] == "pending" and ruling(hurried[1]) == "deny"
    desk.cli("resume")
    assert (outcome(link), outcome(unannounced)) == ("allow", "allow")
    assert desk.get(f"/approvals/{scripted['id']}")["status"] == "allowed"


def test_the_hook_client_outlasts_a_restart(desk):
    agent = Agent(desk.start())
    client = agent.spawn("PermissionRequest", "git push")
    approval = desk.wait_pending()
    time.sleep(0.5)  # so that the stop is likely to cut a poll that is under way
    desk.stop()
    desk.start()
    desk.decide(approval)
    assert outcome(client) == "allow" and len(desk.query("SELECT id FROM approvals")) == 1


def test_the_hook_client_and_its_card_do_not_outlast_their_agent(desk):
    orphan = Agent(desk.start()).spawn("PermissionRequest", "rm x")
    desk.wait_pending()
    orphan.stdout.close()
    orphan.wait(20)
    assert "gone" in desk.wait_event("approval.cancelled", timeout=30)["detail"]["reason"]
