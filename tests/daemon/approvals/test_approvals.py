import json
import select
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness import NIGHTDESK, answer, until
from tests.hooks import Agent, outcome, ruling


def is_held(link):
    return not select.select([link.sock], [], [], 0.5)[0]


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


def test_the_http_contract(desk):
    desk.start()
    assert [desk.http(method, "/healthz", token=None)[0] for method in ("GET", "HEAD")] == [
        200,
        200,
    ]
    asked = desk.ask("git push", key="k")
    path = f"/approvals/{asked['id']}"
    assert desk.ask("git push", key="k")["id"] == asked["id"]
    assert (desk.ask("ls")["status"], desk.ask("sudo ls")["status"]) == ("allowed", "denied")
    shell = {"tool": "shell", "cwd": "/tmp"}
    for expected, code, *request in [
        (401, "UNAUTHORIZED", "GET", path, None, None),
        (401, "UNAUTHORIZED", "GET", "/nowhere", None, "wrong"),
        (403, "FORBIDDEN", "POST", f"{path}/decision", {"allow": True}, "agent"),
        (403, "FORBIDDEN", "GET", "/approvals?status=pending", None, "agent"),
        (400, "VALIDATION_ERROR", "POST", f"{path}/decision", {"allow": "true"}),
        (400, "VALIDATION_ERROR", "POST", "/approvals", b"[" * 100_000),
        (400, "VALIDATION_ERROR", "POST", "/approvals", shell),
        (400, "VALIDATION_ERROR", "POST", "/approvals", {**shell, "command": "x" * 300_000}),
        (400, "VALIDATION_ERROR", "GET", f"{path}?wait=-1"),
        (409, "CONFLICT", "POST", "/approvals", {**shell, "command": "rm x", "key": "k"}),
        (409, "DISABLED", "GET", "/loop/runs"),
        (404, "NOT_FOUND", "GET", "/approvals/nothing"),
    ]:
        status, reply = desk.http(*request)
        assert (status, reply["error"]["code"]) == (expected, code), request[:2]
    desk.connect("GET", f"{path}?wait=30").close()
    poll = desk.connect("GET", f"{path}?wait=30", token="agent")
    with ThreadPoolExecutor(8) as pool:
        replies = list(
            pool.map(
                lambda i: desk.http("POST", f"{path}/decision", {"allow": i % 2 == 0}), range(8)
            )
        )
    (winner,) = [reply for status, reply in replies if status == 200]
    assert answer(poll)[1]["status"] == winner["status"]
    event = desk.wait_event("approval.decided", subject=asked["id"])
    assert (event["from"], event["to"], event["detail"]["by"]) == (
        "pending",
        winner["status"],
        "api",
    )


def test_a_named_token_sees_only_its_own_until_it_is_revoked(desk):
    desk.start()
    token = desk.cli("token", "add", "laptop").stdout.strip()
    body = {"tool": "shell", "command": "rm x", "cwd": "/srv/app", "key": "k"}
    own, other = desk.post("/approvals", body, token=token), desk.ask("rm y", key="k")
    assert "on laptop" in own["title"]
    assert desk.http("GET", f"/approvals/{other['id']}", token=token)[0] == 404
    assert desk.http("GET", f"/approvals/{own['id']}", token="agent")[0] == 404
    assert not any(token.encode() in path.read_bytes() for path in desk.home.glob("state.db*"))
    poll = desk.connect("GET", f"/approvals/{own['id']}?wait=60", token=token)
    desk.cli("token", "revoke", "laptop")
    with pytest.raises(ConnectionError):
        answer(poll)
    assert desk.http("GET", "/whoami", token=token)[0] == 401


def test_a_denial_is_final_for_the_turn(desk):
    agent = Agent(desk.configure(policy={"profile": "edit"}).start())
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
    assert len(desk.wait_event("approval.expired") and desk.events("approval.requested")) == 3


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
    assert is_held(link) and is_held(unannounced)
    assert scripted["status"] == "pending" and ruling(hurried[1]) == "deny"
    desk.cli("resume")
    assert (outcome(link), outcome(unannounced)) == ("allow", "allow")
    assert desk.get(f"/approvals/{scripted['id']}")["status"] == "allowed"


def test_rules_from_a_card_can_be_listed_suggested_and_removed(desk, phone):
    desk.use_telegram(phone).start()
    for label, elsewhere in (
        ("For this conversation: pytest *", "pending"),
        ("Always in this project: pytest *", "allowed"),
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


def test_the_hook_client_outlasts_a_restart_but_not_its_agent(desk):
    agent = Agent(desk.start())
    client = agent.spawn("PermissionRequest", "git push")
    approval = desk.wait_pending()
    time.sleep(0.5)
    desk.stop()
    desk.start()
    desk.decide(approval)
    assert outcome(client) == "allow" and len(desk.query("SELECT id FROM approvals")) == 1
    orphan = agent.spawn("PermissionRequest", "rm x")
    desk.wait_pending()
    orphan.stdout.close()
    orphan.wait(20)
    assert "gone" in desk.wait_event("approval.cancelled", timeout=30)["detail"]["reason"]
