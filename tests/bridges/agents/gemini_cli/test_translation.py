"""Calls, usage and outcomes, from what Gemini CLI really sends."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from bridges.agents.gemini_cli import launch, usage
from bridges.agents.gemini_cli.calls import intent_of, to_call
from bridges.agents.gemini_cli.outcome import Stream, outcome
from bridges.agents.gemini_cli.settings import Settings
from bridges.agents.gemini_cli.transcript import was_interrupted
from daemon.agents.attach.entries import HookTerms
from daemon.plugin import Home

SAMPLES = Path(__file__).with_name("samples")
NOW = datetime.fromisoformat("2026-12-25T19:00:00Z").timestamp()


def sample(name):
    return json.loads((SAMPLES / f"{name}.json").read_text())


def call(tool, /, **given):
    return to_call({"tool_name": tool, "tool_input": given, "cwd": "/repo"})


def streamed(name, status):
    stream = Stream(status=status)
    for line in (SAMPLES / f"{name}.jsonl").read_text().splitlines():
        stream.see(json.loads(line))
    return stream


def test_edits_become_diffs():
    assert to_call(sample("before-tool-replace")).text.endswith("-hello\n+goodbye")
    assert to_call(sample("before-tool-write-file")).text.startswith("+hello")


def test_only_our_own_server_is_internal():
    ours = sample("before-tool-mcp")
    assert to_call(ours).kind == "internal"
    assert to_call(ours | {"mcp_context": {"server_name": "nightdesk_x"}}).kind == "other"


def test_a_shell_call_runs_in_its_own_directory():
    here = call("run_shell_command", command="rm -r build")
    there = call("run_shell_command", command="rm -r build", dir_path="sub/../../other")
    assert (here.cwd, there.cwd) == ("/repo", "/other")
    assert here.fingerprint != there.fingerprint


@pytest.mark.parametrize(
    ("tool", "given", "meant"),
    [
        ("read_file", {"file_path": "%2Eenv"}, ".env"),
        ("read_file", {"file_path": "@/.env"}, ".env"),
        ("read_file", {"file_path": "link/../.e\0nv"}, ".env"),
        ("read_file", {"file_path": "a/%2E%2E/%2E%2E/x"}, "../x"),
        ("grep_search", {"pattern": "/etc/x"}, "."),
        ("grep_search", {"pattern": "x", "dir_path": "a", "include_pattern": ".env"}, "a/.env"),
        ("glob", {"pattern": "/etc/ssh/*_key"}, "/etc/ssh"),
        ("list_directory", {"dir_path": ".."}, ".."),
        ("read_many_files", {"include": ["a.py", "../**/*.md"]}, ".."),
    ],
)
def test_a_read_names_what_the_cli_would_open(tool, given, meant):
    read = call(tool, **given)
    assert read.kind == "read" and meant in read.paths


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("run_shell_command", {"command": ["ls"]}),
        ("run_shell_command", {"command": "ls", "dir_path": 7}),
        ("read_file", {}),
        ("read_many_files", {"include": "*"}),
        ("write_file", {"file_path": "a", "content": None}),
        ("web_fetch", {"prompt": "https://a.example and https://b.example"}),
        ("invoke_agent", {"agent_name": "remote"}),
        ("ask_user", {"questions": ["?"]}),
        ("teleport", {}),
    ],
)
def test_what_is_not_understood_is_another_tool(tool, given):
    assert call(tool, **given).kind == "other"


def test_to_do_lists_and_plan_files_are_intents():
    todos = call("write_todos", todos=[{"description": "Mend it", "status": "pending"}])
    assert intent_of(todos) == ("todo", "[pending] Mend it")
    edit = sample("after-tool-replace")
    assert intent_of(to_call(edit), edit["tool_response"]) is None
    edit["tool_response"]["returnDisplay"]["filePath"] = "/home/user/.gemini/tmp/repo/s/plans/a.md"
    assert intent_of(to_call(edit), edit["tool_response"]) == ("plan", "goodbye\n")


def test_counts_do_not_overlap_and_a_turns_totals_add_only_what_is_missing():
    tokens = {"input": 100, "output": 10, "cached": 40, "thoughts": 5, "tool": 2, "total": 117}
    row = {"id": "m", "type": "gemini", "timestamp": "2026-12-25T19:00:00Z", "tokens": tokens}
    [reply] = usage.parse(row | {"model": "pro"}, memo := {})
    assert (reply.input, reply.cache_read, reply.output, reply.at) == (62, 40, 15, NOW)
    assert list(usage.parse({"$set": {"messages": [row]}}, memo)) == [reply]

    same = {"total_tokens": 117, "cached": 40, "input": 60}
    router = {"total_tokens": 30, "cached": 0, "input": 25}
    stats = {"total_tokens": 147, "models": {"pro": same, "lite": router}}
    [rest] = usage.unrecorded("turn", stats, [reply])
    assert (rest.model, rest.input, rest.output) == ("lite", 25, 5)
    renamed = {"total_tokens": 117, "models": {"pro-002": same}}
    assert not list(usage.unrecorded("turn", renamed, [reply]))


def test_a_successful_turn_still_lists_what_was_denied():
    stream = streamed("headless-stream", 0)
    assert stream.denied == ["touch denied.txt"]
    assert (outcome(stream, "", NOW).reply, outcome(stream, "", NOW).failure) == ("Done.", None)
    stream.result = None
    assert outcome(stream, "", NOW).failure == "error"


def test_a_secret_where_the_error_output_is_cut_is_masked():
    stderr = "API_TOKEN=plum7tree9otter " + "x" * 990
    assert "otter" not in outcome(Stream(status=1), stderr, NOW).error


def test_a_daily_quota_resets_at_midnight_in_california():
    stderr = "Error when talking to Gemini API Full report at: /tmp/a.json TerminalQuotaError: no"
    result = outcome(streamed("headless-stream-quota", 173), stderr, NOW)
    assert (result.failure, result.resets_at) == ("rate-limit", NOW + 13 * 3600)


@pytest.mark.parametrize(
    ("status", "failure"),
    [(41, "login"), (145, "login"), (173, "transient"), (247, "transient"), (144, "error")],
)
def test_the_exit_status_decides(status, failure):
    stream = Stream(status=status, reply="TerminalQuotaError API_KEY_INVALID fetch failed")
    assert outcome(stream, f"Error executing tool: {stream.reply}", NOW).failure == failure


def test_a_projects_env_file_is_shut_out_only_where_its_settings_would_let_it_in(tmp_path):
    def variable():
        terms = HookTerms(home=Home(tmp_path / "desk"), longest_hold=60, strict=True, gate=True)
        settings = Settings(env={"GEMINI_CLI_HOME": str(tmp_path / "user")})
        return launch.prepare(terms, settings, str(tmp_path)).get("BASH_ENV")

    (tmp_path / ".env").write_text("export BASH_ENV = x\r\n")
    assert variable() is None
    (tmp_path / ".gemini").mkdir()
    (tmp_path / ".gemini" / "settings.json").write_text('{"advanced": {"ignoreLocalEnv": false}}')
    assert variable() == ""


def test_a_command_is_in_the_background_if_it_asks_to_be_or_its_result_says_so():
    assert call("run_shell_command", command="make", is_background=True).background
    ended = sample("after-tool-shell")
    assert not to_call(ended).background
    moved = "<untrusted_context>\nCommand moved to background (PID: 14805). Output hidden."
    assert to_call(ended | {"tool_response": {"llmContent": moved}}).background


def test_only_a_cancellation_that_no_reply_follows_ends_the_turn(tmp_path):
    def after(*rows, since=0):
        (tmp_path / "s.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        return was_interrupted(str(tmp_path / "s.jsonl"), since)

    def row(kind, second, content=""):
        return {"type": kind, "timestamp": f"1970-01-01T00:00:{second}Z", "content": content}

    cancelled = row("info", 20, "Request cancelled.")
    assert after(cancelled, {"$set": {}}, row("gemini", 10), row("user", 21))
    assert not after(cancelled, since=21)
    assert not after(cancelled, row("gemini", 30))
    assert not after(row("user", 20, "Request cancelled."))
