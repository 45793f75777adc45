"""Codex's payloads, posted bare to a real daemon."""

import json
from unittest.mock import Mock

import pytest

from bridges.agents.codex.hooks import _said_before
from daemon.plugin import HeadlessTurn, SessionRef
from tests.bridges.agents.codex.payloads import sample
from tests.harness import answer, until

ALLOW = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}


def send(desk, name, **changes):
    payload = sample(name, **{"session_id": "s", "cwd": str(desk.project), **changes})
    return desk.connect("POST", "/hooks/codex", payload, token="agent")


def hook(desk, name, **changes):
    status, reply = answer(send(desk, name, **changes))
    assert status == 200, reply
    return reply


def test_only_a_read_or_a_rule_of_the_owners_leaves_the_sandbox_unasked(desk):
    desk.configure(
        policy={"profile": "edit", "allow": ["make lint"]}, approvals={"desk_hold": "0s"}
    ).start()

    def permitted(name="shell", **tool_input):
        changes = {"tool_input": tool_input} if tool_input else {}
        assert hook(desk, f"pre-tool-use-{name}", **changes) == {}
        return hook(desk, f"permission-request-{name}", **changes)

    secret = {"cwd": str(desk.user_home / ".ssh"), "tool_input": {"command": "cat config"}}
    assert permitted(command="ls") == {"hookSpecificOutput": ALLOW}
    assert permitted(command="make lint") == {"hookSpecificOutput": ALLOW}
    assert permitted(command="pytest") == permitted("apply-patch") == {}
    assert hook(desk, "permission-request-shell", **secret) == {}
    rules = desk.user_home / ".codex" / "rules" / "default.rules"
    rules.parent.mkdir(parents=True)
    rules.write_text('prefix_rule(pattern = ["ls"], decision = "prompt")\n')
    assert permitted(command="ls -l") == {}


def test_a_calls_directory_is_its_own_and_never_the_project(desk):
    desk.start()
    folder = str(desk.project / "sub")
    nested = {"cwd": folder, "workspace_cwd": str(desk.project)}
    hook(desk, "pre-tool-use-apply-patch", **nested)
    link = send(desk, "permission-request-apply-patch")
    card = desk.wait_pending()
    assert (card["cwd"], card["project"]) == (folder, str(desk.project))
    desk.decide(card, allow=False, reason="wrong file")
    decision = answer(link)[1]["hookSpecificOutput"]["decision"]
    assert decision["behavior"] == "deny" and "wrong file" in decision["message"]

    link = send(desk, "permission-request-shell", cwd=folder)
    desk.decide(desk.wait_pending(), allow=False)
    answer(link)
    link = send(desk, "permission-request-shell")  # the same words elsewhere are another call
    desk.decide(desk.wait_pending())
    assert answer(link)[1] == {"hookSpecificOutput": ALLOW}


@pytest.fixture
def who(desk):
    """A conversation whose turn has begun, with every call judged."""
    desk.configure(policy={"judge_all": True}).start()
    assert hook(desk, "session-start") == hook(desk, "user-prompt-submit") == {}
    return desk.wait_event("turn.started", typed=False)["subject"]


def test_a_turn_is_followed_and_the_owners_words_keep_it_going(desk, who):
    assert hook(desk, "pre-tool-use-mcp") == {}
    assert hook(desk, "stop", hook_event_name="FromANewerCodex") == {}
    hook(desk, "post-tool-use-apply-patch")
    desk.wait_event("call.finished", files=[str(desk.project / "notes.txt")])

    desk.post(f"/conversations/{who}/messages", {"text": "Also the docs."})
    assert hook(desk, "post-tool-use-shell", agent_id="kid") == {}
    going_on = hook(desk, "stop")
    assert going_on["decision"] == "block" and "Also the docs." in going_on["reason"]


def test_a_call_that_waits_when_code_mode_ends_the_turn_never_runs(desk, who):
    link = send(desk, "pre-tool-use-shell-code-mode")
    desk.wait_pending()
    assert hook(desk, "stop") == {}
    assert answer(link)[1]["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert not desk.pending()


def test_a_stopped_conversation_is_told_to_end_its_turn(desk, who):
    desk.post(f"/conversations/{who}/stop")
    halted = hook(desk, "pre-tool-use-mcp")
    assert list(halted) == ["hookSpecificOutput"]  # `continue: false` would void the denial
    assert "end your turn" in halted["hookSpecificOutput"]["permissionDecisionReason"]
    hook(desk, "session-end")
    desk.wait_event("conversation.ended")


def test_inherited_totals_and_repeated_rows_count_once(desk, tmp_path):
    def transcript(name, *replies):
        rows = [
            {
                "timestamp": "2099-01-01T00:00:00.000Z",
                "type": "token_usage_record",
                "payload": {
                    "response_id": key,
                    "model": "gpt-5.5",
                    "usage": {"input_tokens": own},
                    "thread_token_usage": {"input_tokens": total},
                },
            }
            for key, own, total in replies
        ]
        (tmp_path / name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        return str(tmp_path / name)

    parent = transcript("parent", ("p", 100, 100))
    children = [transcript("a", ("p", 100, 100), ("a", 50, 150)), transcript("b", ("b", 30, 30))]
    request = {"response_id": "p", "token_usage": {"input_tokens": 100}, "transcript_path": parent}
    hook(desk.start(), "post-model-request", **request)
    desk.wait_event("usage.recorded")
    desk.stop()
    hook(desk.start(), "stop", transcript_path=parent)
    for child in children:
        hook(desk, "stop", hook_event_name="SubagentStop", agent_transcript_path=child)
    until(lambda: len(desk.events("usage.recorded")) == 3)
    assert desk.get("/cost")["today"]["tokens"] == 180


def test_a_confined_run_is_quoted_from_no_transcript_but_its_own(tmp_path):
    own, other, link = (tmp_path / f"rollout-{name}.jsonl" for name in ("1-s", "2-t", "3-s"))
    said = {"type": "message", "role": "assistant", "content": [{"text": "To ship it."}]}
    rows = ({"type": "response_item", "payload": p} for p in (said, {"type": "function_call"}))
    own.write_text("\n".join(map(json.dumps, rows)))
    other.write_text(own.read_text())
    link.symlink_to(other)
    for path, words in ((own, "To ship it."), (other, ""), (link, "")):
        fired = Mock(transcript=str(path), turn=Mock(HeadlessTurn, session="s"))
        fired.ref = SessionRef(agent="codex", session="s", cwd="", run="r", confined=True)
        assert _said_before(fired)() == words
