import json

import pytest

from bridges.agents.claude_code import continuations, own_rules
from bridges.agents.claude_code.calls import to_call, todo_list
from bridges.agents.claude_code.outcome import Outcome, was_interrupted
from tests.bridges.agents.claude_code.payloads import rows, sample


def call(tool, **given):
    return to_call({"tool_name": tool, "tool_input": given, "cwd": "/repo"})


@pytest.mark.parametrize(
    ("name", "kind", "summary"),
    [
        ("Bash", "shell", "touch hello.txt"),
        ("Read", "read", "Read /home/user/repo/app.py"),
        ("Write", "write", "Write /home/user/repo/app.py"),
        ("Edit", "write", "Edit /home/user/repo/app.py"),
        ("WebFetch", "fetch", "WebFetch https://example.com/docs"),
        ("AskUserQuestion", "question", "AskUserQuestion"),
        ("mcp", "other", "mcp__tracker__create_issue"),
    ],
)
def test_each_captured_call_is_understood(name, kind, summary):
    translated = to_call(sample(f"PreToolUse.{name}"))
    assert (translated.kind, translated.summary) == (kind, summary)


@pytest.mark.parametrize(
    "odd",
    [
        call("Bash", command=["ls"]),
        call("Read", file_path=" "),
        call("Edit", file_path="a", old_string="x"),
        call("MultiEdit", file_path="a", edits=[7]),
        call("AskUserQuestion", questions="why"),
        call("Glob", pattern="*/../../*"),
        call("Agent", prompt="p", isolation="remote"),
        call("mcp__nightdesk__shop__drop"),
        to_call(
            {
                "tool_name": "mcp__nightdesk__a",
                "tool_input": {},
                "mcp_server": {"source": "project"},
            }
        ),
        to_call({"tool_name": "TodoWrite", "tool_input": None}),
    ],
)
def test_what_is_not_understood_is_of_kind_other(odd):
    assert odd.kind == "other"


def test_a_search_reads_the_folder_that_its_pattern_leads_to():
    assert call("Grep", pattern="x").paths == (".",)
    assert call("Grep", pattern="x", path="src", glob=".env").paths == ("src", "src/.env")
    assert call("Glob", pattern="/etc/**/*.conf", path="src").paths == ("/etc",)


def test_an_edit_shows_every_changed_line():
    edit = call("Edit", file_path="f", old_string="a\nb\na", new_string="a\nc\na", replace_all=True)
    assert edit.text.split("\n")[2:] == ["@@ everywhere in the file @@", " a", "-b", "+c", " a"]


def test_a_todo_list_keeps_what_is_left():
    todos = [{"content": "Old", "status": "completed"}, {"content": "New", "status": "pending"}]
    assert todo_list(call("TodoWrite", todos=todos)) == "New"


@pytest.mark.parametrize(
    ("rule", "matches"),
    [
        ("Bash", True),
        ("Bash(git push:*)", True),
        ("Bash(* --force)", True),
        ("Read(./.env)", True),
        ("*", True),
        ("Bash(npm publish)", False),
        ("WebFetch", False),
    ],
)
def test_only_rules_that_cannot_be_about_a_call_are_ruled_out(rule, matches):
    assert own_rules.may_match(rule, call("Bash", command="cd a && g'it' status")) is matches


def test_prompts_that_a_session_gives_itself_are_not_typed():
    scheduled = continuations.expected({"session_crons": [{"prompt": "check the build"}]})
    assert continuations.is_automatic("check the build", scheduled, 0)
    assert not continuations.is_automatic("I am back", scheduled, 0)
    limited = continuations.expected({}, resets_at=100)
    assert not continuations.is_automatic("go on", limited, 99)
    assert continuations.is_automatic("go on", limited, 160)
    assert continuations.after_refusing("<task-notification>", limited) == limited
    after_its_own = continuations.after_refusing("Continue", limited)
    assert not continuations.is_automatic("go on", after_its_own, 160)


def conclude(output, status=0):
    outcome = Outcome()
    for row in output:
        outcome.see(row)
    return outcome.conclude(status, "on stderr")


def test_a_successful_result_names_its_denied_calls():
    turn = conclude(rows("stream.stdout"))
    assert (turn.failure, turn.denied) == (None, ("rm hello.txt",))


def test_only_structured_fields_make_a_spent_quota():
    init, limit, _, result = spent = rows("stream.usage_limit")
    assert (conclude(spent).failure, conclude(spent).resets_at) == ("rate-limit", 1798229248)
    passing = [
        init,
        limit | {"rate_limit_info": {"status": "rejected"}},
        result | {"api_error": None},
    ]
    assert conclude(passing).failure == "transient"
    assert conclude([init, result | {"is_error": False}]).failure is None


def test_a_refused_login_says_how_to_log_in():
    init, *_, result = rows("stream.usage_limit")
    turn = conclude([init, result | {"api_error_status": 401, "api_error": None}])
    assert turn.failure == "login"
    assert "claude auth login" in turn.error


@pytest.mark.parametrize(
    ("code", "http", "failure"),
    [
        ("oauth_org_not_allowed", 403, "login"),
        ("account_on_hold", 400, "login"),
        ("verification_required", 403, "login"),
        ("cloud_credential_error", None, "login"),
        ("overloaded", None, "transient"),
        ("invalid_request", 400, "error"),
    ],
)
def test_the_error_code_decides_where_the_status_does_not(code, http, failure):
    init, *_, result = rows("stream.usage_limit")
    result |= {"api_error_status": http, "api_error": None}
    assert conclude([init, {"type": "assistant", "error": code}, result]).failure == failure


def test_one_long_line_of_error_output_is_shown_with_a_secret_at_the_cut_masked():
    stderr = "API_TOKEN=plum7tree9otter out of memory ".ljust(4096 + 15, "x")
    error = Outcome().conclude(1, stderr).error
    assert "otter" not in error
    assert "out of memory" in error


def test_a_process_that_ends_without_a_result_has_failed():
    assert conclude([], 127).failure == "spawn"
    cut_short = conclude(rows("stream.stdout")[:2], 137)
    assert cut_short.failure == "error"
    assert "on stderr" in cut_short.error


def test_a_command_is_in_the_background_if_it_asks_to_be_or_its_result_says_so():
    assert call("Bash", command="make", run_in_background=True).background
    assert not to_call(sample("PostToolUse.Bash")).background
    moved = {"stdout": "", "backgroundTaskId": "b03ax08l8", "timedOutAfterMs": 1000}
    assert to_call(sample("PostToolUse.Bash", tool_response=moved)).background


def test_only_an_interrupt_that_is_this_turns_last_message_counts(tmp_path):
    def after(*rows, since=0):
        (tmp_path / "s.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        return was_interrupted(str(tmp_path / "s.jsonl"), since)

    words = "[Request interrupted by user for tool use]"
    note = {
        "type": "user",
        "timestamp": "1970-01-01T00:01:00Z",
        "message": {"content": [{"type": "text", "text": words}]},
    }
    assert after(note, {"type": "last-prompt"})
    assert not after(note, since=61)
    assert not after(note | {"isSidechain": True})
    assert not after(note, note | {"type": "assistant"})
    assert not after(note, note | {"message": {"content": words}})  # a prompt
