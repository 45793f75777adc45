"""The account over HTTP and at the command line, with a scripted agent."""

import json

import pytest

from daemon.base import plain
from tests.harness import Desk
from tests.hooks import Agent, outcome


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """Session s1 has finished a turn, and is in a command of its second."""
    desk = Desk(tmp_path_factory.mktemp("desk")).start()
    agent = Agent(desk)
    agent.send("UserPromptSubmit", prompt="Fix the upload tests")
    agent.send("PreToolUse", "ls", tool_use_id="a")
    agent.send("PostToolUse", "ls", tool_use_id="a")
    agent.send("PreToolUse", "git push origin main")
    held = agent.open("PermissionRequest", "git push origin main")
    desk.decide(desk.wait_pending(), allow=False, reason="not yet")
    assert outcome(held) == "deny"
    agent.send("Stop", last_assistant_message="# Fixed\x1b[2J\n\nShall I open a PR?")
    agent.send("UserPromptSubmit", prompt="Yes")
    agent.send("PreToolUse", "pytest -q")
    desk.post("/conversations/s1/messages", {"text": "Use GITHUB_TOKEN=abcd1234"})
    yield desk
    desk.stop()


def test_a_conversation_is_listed_and_opened(desk):
    (listed,) = desk.get("/conversations")["conversations"]
    assert listed["task"] == "Fix the upload tests" and not listed["needsOwner"]
    assert listed["words"].startswith("Running `pytest -q` for ")
    account = desk.get("/conversations/s1")
    first, second = account["turns"]
    assert [(call["decision"], call["result"]) for call in first["calls"]] == [
        ("Allowed by the policy", "Done"),
        (f"Denied {plain.how('api')}: not yet", "Did not run"),
    ]
    assert first["asks"] and second["outcome"] == "running"
    assert [each["text"] for each in account["queued"]] == ["Use GITHUB_TOKEN=[masked]"]


def test_an_agent_waits_at_its_terminal_only_while_a_dialog_is_open(tmp_path, request):
    desk = Desk(tmp_path).start()
    request.addfinalizer(desk.stop)
    agent = Agent(desk)

    def shown():
        account = desk.get("/conversations/s1")
        return account["conversation"]["phase"], account["turns"][0]["calls"][-1]["result"]

    agent.send("UserPromptSubmit", prompt="Ship it")
    agent.send("PreToolUse", "git push")
    held = agent.open("PermissionRequest", "git push")
    card = desk.wait_pending()
    agent.send("Notification", notification_type="permission_prompt")
    desk.decide(card)
    assert outcome(held) == "allow"
    assert shown() == ("working", "Running")

    agent.send("PreToolUse", "touch a")
    agent.send("Notification", notification_type="permission_prompt")
    assert shown() == ("terminal", "No result yet")


def test_turns_and_calls_are_paged(desk):
    older = desk.get("/conversations/s1?turns=1")["older"]
    page = desk.get(f"/conversations/s1/turns?before={older}&calls=1")
    (turn,) = page["turns"]
    assert (turn["number"], turn["callCount"], page["older"]) == (1, 2, None)
    rest = desk.get(f"/conversations/s1/turns/1/calls?before={turn['olderCalls']}")
    assert [call["summary"] for call in rest["calls"]] == ["ls"] and rest["older"] is None


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("nobody", 404, "there is no conversation nobody"),
        ("s1/turns/3", 404, "has had 2 turns"),
        ("s1/turns/0", 404, "there is no turn 0"),
        ("s1/turns/last", 400, "given by its number"),
        ("s1/turns?before=-1", 400, "before must be a number"),
    ],
)
def test_a_bad_request_is_told_its_cause(desk, path, status, cause):
    got, reply = desk.http("GET", f"/conversations/{path}")
    assert got == status and cause in str(reply)


def test_agents_and_show_give_the_account_as_text(desk):
    assert "“Fix the upload tests”" in desk.cli("agents").stdout
    shown = desk.cli("show", "s1").stdout
    assert "  $ ls\n      Allowed by the policy → Done\n" in shown
    assert "│ # Fixed⟨U+001B⟩[2J\n" in shown and "not delivered yet" in shown
    turn = json.loads(desk.cli("show", "s1", "--turn", "2", "--json").stdout)
    assert [call["summary"] for call in turn["calls"]] == ["pytest -q"]
