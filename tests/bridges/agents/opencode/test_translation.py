"""OpenCode's calls, usage and errors in the common form, and what the policy then guards."""

import json

import pytest

from bridges.agents.opencode import errors
from bridges.agents.opencode.calls import to_call
from bridges.agents.opencode.own_rules import wants_person
from bridges.agents.opencode.usage import TRANSCRIPT
from daemon.budget.prices import price
from daemon.plugin import Question
from daemon.usage_client import slim


def call(tool, given, **more):
    return to_call({"tool_name": tool, "tool_input": given, "cwd": "/shop", **more})


def patch(*lines):
    return {"patchText": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


@pytest.mark.parametrize(
    ("tool", "given", "kind", "paths"),
    [
        ("read", {"filePath": "link/../a"}, "read", ("link/../a", "a")),
        ("glob", {"pattern": "*.py", "path": "/etc"}, "read", ("/etc",)),
        ("grep", {"pattern": "x"}, "read", (".",)),
        ("write", {"filePath": "a", "content": ""}, "write", ("a",)),
        ("apply_patch", patch("*** Update File: a", "*** Move to: b"), "write", ("a", "b")),
        ("apply_patch", patch("*** Add File: a", "+x", "*** Delete File:.env"), "other", ()),
        ("apply_patch", patch("*** Add File: a", "*** Add File: \ufeff.env"), "other", ()),
        ("webfetch", {"url": "https://example.com"}, "fetch", ()),
        ("todowrite", {"todos": []}, "internal", ()),
        ("skill", {"name": "release"}, "internal", ()),
        ("edit", {"filePath": "a", "oldString": "x", "newString": None}, "other", ()),
        ("bash", {"command": "ls", "workdir": 1}, "other", ()),
        ("question", {"questions": []}, "other", ()),
        ("teleport", {"filePath": "a"}, "other", ()),
    ],
)
def test_a_call_has_its_kind_and_its_paths(tool, given, kind, paths):
    found = call(tool, given)
    assert (found.kind, found.paths) == (kind, paths)


def test_a_command_is_judged_in_its_own_folder():
    there = call("bash", {"command": "rm *", "workdir": "../bank"})
    assert there.cwd == "/bank"
    assert there.fingerprint != call("bash", {"command": "rm *"}).fingerprint


def test_a_search_in_a_file_is_one_of_its_whole_folder():
    given = {"pattern": "KEY", "path": "conf/app.ini", "include": ".env*"}
    assert call("grep", given).paths == ("conf/app.ini", "conf")
    assert call("grep", given).search.globs == (".env*",)
    assert call("grep", given | {"path": "conf"}, path_is="folder").paths == ("conf",)


def test_only_nightdesks_own_mcp_tools_need_no_judgement():
    assert call("nightdesk_mail_send", {}, mcp_server="nightdesk").kind == "internal"
    other = call("nightdesk_shop_drop", {}, mcp_server="nightdesk_shop")
    assert (other.kind, other.tool) == ("other", "mcp__nightdesk_shop__drop")
    assert call("nightdesk_mail_send", {}).kind == "other"


def test_a_question_keeps_its_options():
    asked = {
        "question": "Which?",
        "multiple": True,
        "options": [{"label": "A", "description": "a"}],
    }
    expected = Question("Which?", ("A",), ("a",), multiple=True)
    assert call("question", {"questions": [asked]}).questions == (expected,)


@pytest.mark.parametrize(
    ("provider", "cost", "expected"),
    [("mine", 0.25, (0.25, False)), ("opencode", 0, (0, False)), ("mine", 0, (90, True))],
)
def test_a_model_that_no_list_knows_costs_what_opencode_knows(provider, cost, expected):
    tokens = {"input": 10**6, "output": 600_000, "reasoning": 400_000}
    tokens["cache"] = {"read": 0, "write": 0}
    row = {"id": "1", "at": 1, "provider": provider, "model": "new", "tokens": tokens, "cost": cost}
    [usage] = TRANSCRIPT.parse(row, {})
    assert price(usage, {}, []) == expected


def overheard(counts, **fields):
    rates = {"input": 2, "output": 10, "cache": {"read": 1, "write": 0}}
    named = {"id": "1", "at": 1, "provider": "mine", "model": "new"}
    return {**named, "rates": rates, "counts": counts, **fields}


@pytest.mark.parametrize(
    "counts",
    [
        {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 30},
        {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 400}, "output_tokens": 30},
        {"promptTokenCount": 1000, "cachedContentTokenCount": 400, "candidatesTokenCount": 30},
        {
            "prompt_tokens": 1000,
            "prompt_tokens_details": {"cached_tokens": 400},
            "completion_tokens": 30,
        },
    ],
)
def test_a_reply_that_opencode_never_reports_counts_when_its_turn_is_over(counts):
    memo = {}
    assert not TRANSCRIPT.parse(slim(overheard(counts), TRANSCRIPT.fields), memo)
    [usage] = TRANSCRIPT.parse(slim({"at": 2, "over": True}, TRANSCRIPT.fields), memo)
    assert (usage.input, usage.cache_read, usage.output) == (600, 400, 30) and not memo
    assert price(usage, {}, []) == (0.0019, False)
    assert TRANSCRIPT.parse(overheard(counts, is_title=True), memo) == [usage]


@pytest.mark.parametrize(("counts", "expected"), [(None, 1000), ({"input_tokens": 9}, 9)])
def test_what_a_broken_off_reply_has_left_unsaid_is_estimated(counts, expected):
    memo, sizes = {}, {"sent": 4000, "received": 1600, "seconds": 1}
    TRANSCRIPT.parse(slim(overheard(counts, sizes=sizes), TRANSCRIPT.fields), memo)
    [usage] = TRANSCRIPT.parse({"over": True}, memo)
    assert (usage.input, usage.output) == (expected, 100)


@pytest.mark.parametrize(("told", "left"), [(7, []), (0, [9])])
def test_what_opencode_reports_replaces_what_was_overheard(told, left):
    memo = {}
    TRANSCRIPT.parse(overheard({"input_tokens": 9}), memo)
    tokens = {"input": told, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
    TRANSCRIPT.parse(overheard(None, tokens=tokens, cost=0), memo)
    assert [usage.tokens for usage in TRANSCRIPT.parse({"over": True}, memo)] == left


def test_a_rate_limit_says_when_it_ends():
    data = {"statusCode": 429, "responseHeaders": {"retry-after": "60"}}
    error = {"name": "APIError", "data": data}
    assert (errors.failure_of(error), errors.resets_at(error, 1000)) == ("rate-limit", 1060)
    assert (errors.failure_of("odd"), errors.resets_at("odd", 1000)) == ("error", None)


def test_its_settings_are_guarded_and_what_lies_near_them_is_not(desk):
    def is_guarded(command):
        return json.loads(desk.cli("policy", "check", "--json", command, status=None).stdout)[
            "firm"
        ]

    (desk.project / "a.json").touch()
    assert is_guarded("rm ~/.config/opencode/plugins/nightdesk.js")
    assert is_guarded("cp a.json .opencode/tool/x.js")
    assert not is_guarded("rm -r *.json .cache .opencode/plans/old.md")
    (desk.project / "opencode.json").touch()
    assert is_guarded("rm *.json")


@pytest.mark.parametrize(
    ("permission", "patterns", "rules", "wanted"),
    [
        ("bash", ["ls"], ["ask"], False),
        ("bash", ["ls"], [{"bash": {"*": "ask", "git log *": "ask"}}, None], False),
        ("bash", ["ls", "git log"], [{"*": "ask"}, {"bash": {"git log *": "ask"}}], True),
        ("bash", ["/home/a/x"], [{"bash": {"*": "ask", "~/x": "ask"}}], True),
        ("edit", ["a.py"], [{"edit": {"*": "ask", "db/*": "ask"}}], True),
        ("read", ["a.py"], [{"bash": "ask"}], True),
        ("bash", None, None, True),
    ],
)
def test_the_policy_answers_only_an_ask_for_a_whole_tool(permission, patterns, rules, wanted):
    assert wants_person({"permission": permission, "patterns": patterns, "rules": rules}) == wanted
