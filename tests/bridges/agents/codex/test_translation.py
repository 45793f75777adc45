import pytest

from bridges.agents.codex import calls, frontend, outcome, usage
from bridges.agents.codex.frontend import Frontend
from bridges.model_apis.responses.usage import reply_usage
from daemon.plugin import Quota
from tests.bridges.agents.codex.payloads import sample


def patch(*lines):
    text = "\n".join(("*** Begin Patch", *lines, "*** End Patch"))
    return calls.to_call(sample("pre-tool-use-apply-patch", tool_input={"command": text}))


def test_the_three_hooks_of_a_patch_agree_on_the_call():
    hooks = ("pre-tool-use", "permission-request", "post-tool-use")
    seen = [calls.to_call(sample(f"{hook}-apply-patch")) for hook in hooks]
    assert {(call.kind, call.paths, call.deletes) for call in seen} == {
        ("write", ("notes.txt",), False)
    }
    assert len({call.fingerprint for call in seen}) == 1


def test_a_patch_names_every_path_that_it_touches():
    call = patch(
        "*** Add File: é new.txt\r",
        "+*** Delete File: only text",
        "*** Update File: a.py",
        "*** Move to: ../b.py",
        "@@",
        " *** a line of the file",
        "*** End of File",
        "\t*** Delete File: /etc/hosts ",
    )
    assert (call.paths, call.deletes) == (("é new.txt", "a.py", "../b.py", "/etc/hosts"), True)
    moved = patch("*** Update File: a", "*** Move to: b")
    assert moved.deletes and moved.kept == ("b",)
    assert patch("*** Add File: a", "+x", "*** Delete File: b").kept == ("a",)


@pytest.mark.parametrize("lines", [(), ("*** Add File: a", "*** Link File: b"), ("*** Add File:",)])
def test_a_patch_that_is_not_understood_is_no_write(lines):
    assert patch(*lines).kind == "other"


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({}, "shell"),
        ({"tool_input": {"command": ["ls"]}}, "other"),
        ({"tool_input": {"command": "ls", "env": {"PATH": "."}}}, "other"),
        ({"tool_input": "ls"}, "other"),
        ({"tool_name": None}, "other"),
        ({"tool_target_is_remote": True}, "other"),
        ({"tool_name": "view_image", "tool_input": {"path": "a.png"}}, "read"),
        ({"tool_name": "collaborationspawn_agent"}, "internal"),
        ({"tool_name": "mcp__nightdesk__mail_send"}, "internal"),
        ({"tool_name": "mcp__nightdesk__other__send"}, "other"),
        ({"tool_name": "mcp__cloud__get_goal"}, "other"),
    ],
)
def test_only_a_call_that_is_fully_understood_gets_its_kind(changes, kind):
    assert calls.to_call(sample("pre-tool-use-shell", **changes)).kind == kind


def test_a_plan_is_a_to_do_list():
    plan = [{"step": "Read", "status": "completed"}, {"step": "Fix", "status": "pending"}]
    call = calls.to_call({"tool_name": "update_plan", "tool_input": {"plan": plan}})
    assert calls.todo_list(call) == "[x] Read\n[ ] Fix"


def test_only_a_patchs_exit_code_is_an_error():
    write = patch("*** Add File: a")
    shell = calls.to_call(sample("post-tool-use-shell"))
    assert calls.outcome(write, "Exit code: 1\nno")[1]
    assert not calls.outcome(write, "Exit code: 0\n")[1]
    assert not calls.outcome(shell, "Exit code: 1 is what the program printed")[1]


def test_cached_tokens_are_not_counted_as_input_too():
    row = sample("transcript-token-count")
    (spent,) = reply_usage({"response_id": "r"}, row["payload"]["info"]["last_token_usage"])
    assert (spent.input, spent.cache_read, spent.output, spent.tokens) == (600, 400, 50, 1050)
    assert list(usage.TRANSCRIPT.parse(row, {})) == [
        Quota(window="five_hour", percent=42.5, resets_at=1798240000),
        Quota(window="weekly", percent=12, resets_at=1798800000),
    ]
    assert not list(usage.quotas(row["payload"]["rate_limits"] | {"limit_id": "one-model"}))


@pytest.mark.parametrize(
    ("info", "failure"),
    [
        ("usageLimitExceeded", "rate-limit"),
        ("usage_limit_exceeded", "rate-limit"),
        ("unauthorized", "login"),
        ({"http_connection_failed": {"http_status_code": 401}}, "login"),
        ({"httpConnectionFailed": {"httpStatusCode": 403}}, "error"),
        ({"responseTooManyFailedAttempts": {"httpStatusCode": 503}}, "transient"),
        ({"responseStreamDisconnected": {"httpStatusCode": None}}, "transient"),
        ("somethingNew", "error"),
        (None, "error"),
    ],
)
def test_a_failure_is_told_by_its_code(info, failure):
    assert outcome.classify(info) == failure


@pytest.mark.parametrize(
    ("argv", "meta", "expected"),
    [
        ("codex exec resume x", {"originator": "codex-tui"}, Frontend(headless=True, pid=7)),
        ("codex resume x", {"source": "exec"}, Frontend(typed=True, pid=7)),
        ("codex app-server", {"originator": "codex-tui"}, Frontend(typed=True, server=7)),
        ("codex app-server", {"originator": "some-script"}, Frontend(server=7)),
        ("codex mcp-server", {}, Frontend(server=7)),
        ("", {"source": "exec"}, Frontend(headless=True)),
        ("", {}, Frontend()),
    ],
)
def test_the_frontend_is_told_by_its_process_and_then_its_transcript(argv, meta, expected):
    assert frontend.recognise(argv.split(), 7, meta) == expected
