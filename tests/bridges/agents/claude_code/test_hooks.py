"""The hook route of the real daemon, given bare POSTs of captured payloads."""

import json
from datetime import UTC, datetime

import pytest

from tests.bridges.agents.claude_code.payloads import sample
from tests.e2e.claude_cli import write_settings
from tests.harness import answer, until


def send(desk, name, command=None, **changes):
    changes = {"cwd": str(desk.project), **changes}
    if command:
        changes["tool_input"] = {"command": command, **changes.get("tool_input", {})}
    return desk.connect("POST", "/hooks/claude-code", sample(name, **changes), token="agent")


def decision(link):
    status, reply = answer(link)
    assert status == 200, reply
    said = reply.get("hookSpecificOutput", {})
    return said.get("permissionDecision") or said.get("decision", {}).get("behavior")


def test_the_policy_allows_only_what_claude_itself_leaves_open(desk):
    desk.configure(policy={"profile": "edit", "deny": ["curl *"]}).start()

    def before(command, **changes):
        return decision(send(desk, "PreToolUse.Bash", command, **changes))

    unsandboxed = {"dangerouslyDisableSandbox": True}
    assert before("touch a") == "allow"
    assert before("touch a", tool_input=unsandboxed) is None
    assert before("ls", tool_input=unsandboxed) == "allow"
    for mode in ("plan", "dontAsk", "auto", "a newer mode"):
        assert before("touch a", permission_mode=mode) is None
        assert before("curl example.com", permission_mode=mode) == "deny"
    assert before("ls", hook_event_name="ANewerEvent") is None
    assert before("ls", session_id="") is None
    assert before("ls", tool_name=["Bash"], transcript_path=7) is None


def test_a_call_that_claudes_own_ask_rule_may_name_is_left_to_the_owner(desk):
    desk.configure(policy={"profile": "edit"}).start()
    path = write_settings(desk.project, permissions={"ask": ["Bash(git log:*)"]})
    assert decision(send(desk, "PermissionRequest.Bash", "pwd")) == "allow"
    for command in ("git log", "wc -l a"):
        waiting = send(desk, "PermissionRequest.Bash", command)
        desk.decide(desk.wait_pending(), allow=False)
        assert decision(waiting) == "deny"
        path.write_text("{ unreadable settings may hold any rule")


def test_a_result_closes_its_own_card_and_the_end_of_the_turn_the_rest(desk):
    desk.start()
    links = [send(desk, "PermissionRequest.Bash", f"touch {name}") for name in "ab"]
    until(lambda: len(desk.pending()) == 2)
    answer(send(desk, "PostToolUse.Bash", "touch a"))
    assert decision(links[0]) is None
    assert len(desk.pending()) == 1
    answer(send(desk, "Stop"))
    assert decision(links[1]) is None
    assert desk.pending() == []


def test_a_subagents_hook_gives_way_at_the_desk_and_holds_while_away(desk):
    desk.configure(approvals={"desk_hold": 0}).start()
    assert decision(send(desk, "PermissionRequest.subagent")) is None
    desk.post("/desk/away")
    held = send(desk, "PermissionRequest.subagent", "touch b")
    desk.decide(desk.wait_pending())
    assert decision(held) == "allow"


def test_a_stop_that_the_next_prompt_overtook_ends_nothing(desk):
    desk.start()
    for prompt in ("first", "second"):
        answer(send(desk, "UserPromptSubmit", prompt_id=prompt))
    answer(send(desk, "Stop", prompt_id="first"))
    assert desk.get("/status")["conversations"][0]["state"] == "working"
    answer(send(desk, "Stop", prompt_id="second"))
    assert desk.get("/status")["conversations"][0]["state"] == "idle"


def reply_row(words, **fields):
    message = {"content": [{"type": "text", "text": words}]}
    now = datetime.now(UTC).isoformat()
    return json.dumps({"type": "assistant", "timestamp": now, "message": message} | fields) + "\n"


def error_row(**fields):
    return reply_row("Overloaded", isApiErrorMessage=True, error="server_error", **fields)


@pytest.mark.parametrize(
    ("hooks", "on_record"),
    [
        (["StopFailure", "SessionEnd"], True),
        (["SessionEnd", "StopFailure"], True),
        (["SessionEnd"], True),
        (["SessionEnd", "StopFailure"], False),
    ],
)
def test_a_failure_is_reported_once_and_its_session_stays_ended(desk, hooks, on_record):
    path = desk.user_home / "session.jsonl"
    turn = {"prompt_id": "first", "transcript_path": str(path)}
    answer(send(desk.start(), "UserPromptSubmit", **turn))
    if on_record:
        path.write_text(
            "x" * 2**19 + "\n" + error_row() + '{"type": "cost-state"}\n[]\n{"type": "as'
        )
    for event in hooks:
        own = {"error": "server_error", "last_assistant_message": "Overloaded"}
        fields = own if event == "StopFailure" else {"last_assistant_message": None}
        answer(send(desk, "Stop", hook_event_name=event, **turn, **fields))
    assert desk.get("/status")["conversations"] == []
    desk.stop()
    [ended] = (event["detail"] for event in desk.events("turn.ended"))
    assert (ended["failure"], ended["reply"]) == ("error", "Overloaded")


@pytest.mark.parametrize(
    "rows",
    [
        lambda: error_row(timestamp="2020-01-01T00:00:00Z"),
        lambda: error_row(isSidechain=True),
        lambda: error_row() + reply_row("Working again"),
    ],
    ids=["an earlier turn's", "a subagent's", "one that has passed"],
)
def test_a_session_that_is_closed_in_mid_turn_is_not_blamed_on_another_error(desk, rows):
    path = desk.user_home / "session.jsonl"
    answer(send(desk.start(), "UserPromptSubmit"))
    path.write_text(rows())
    answer(send(desk, "Stop", hook_event_name="SessionEnd", transcript_path=str(path)))
    desk.wait_event("conversation.ended")
    assert desk.events("turn.ended") == []


def test_a_message_counts_once_across_rows_files_and_restarts(desk):
    def rows(key, *outputs):
        messages = (
            {"id": key, "model": "claude-sonnet-4-5", "usage": {"output_tokens": count}}
            for count in outputs
        )
        return "".join(json.dumps({"type": "assistant", "message": m}) + "\n" for m in messages)

    def spent(tokens):
        until(lambda: desk.get("/cost")["today"]["tokens"] == tokens, 30, f"{tokens} tokens")

    folder = desk.user_home / ".claude" / "projects" / "shop"
    (folder / "resumed" / "subagents").mkdir(parents=True)
    (folder / "first.jsonl").write_text(rows("a", 1, 1, 400))
    (folder / "resumed.jsonl").write_text(rows("a", 1, 1, 400) + rows("b", 30))
    (folder / "resumed" / "subagents" / "agent-1.jsonl").write_text(rows("c", 5))
    desk.start()
    for session, total in (("first", 400), ("resumed", 435)):
        path = folder / f"{session}.jsonl"
        answer(send(desk, "Stop", session_id=session, transcript_path=str(path)))
        spent(total)
    desk.stop()
    with path.open("a") as transcript:
        transcript.write(rows("d", 1000))
    desk.start()
    spent(1435)


@pytest.mark.parametrize(("row", "failure"), [(error_row, "error"), (str, "interrupted")])
def test_a_turn_whose_end_no_hook_told_is_judged_by_its_transcript(desk, row, failure):
    path = desk.user_home / "session.jsonl"
    answer(send(desk.start(), "UserPromptSubmit"))
    path.write_text(row())
    idle = {"hook_event_name": "Notification", "notification_type": "idle_prompt"}
    link = send(desk, "Stop", transcript_path=str(path), **idle)
    assert desk.wait_event("turn.ended")["detail"]["failure"] == failure
    link.close()
