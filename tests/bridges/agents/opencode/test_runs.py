"""What a run makes of the owner's config, of a project's, and of OpenCode's output."""

import json

import pytest

from bridges.agents.opencode import accounts, launch, own_rules
from bridges.agents.opencode.calls import to_call
from bridges.agents.opencode.outcome import Stream
from bridges.agents.opencode.owner import Owner
from bridges.agents.opencode.settings import Settings
from daemon.plugin import ConfigError, Home, HookTerms

CONFIG = ".config/opencode/opencode.json"
LOGINS = ".local/share/opencode/auth.json"
CATALOG = ".cache/opencode/models.json"


@pytest.fixture
def settings_with(tmp_path):
    def make(files, **env):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(json.dumps(content))
        unset = {f"XDG_{kind}_HOME": "" for kind in ("CONFIG", "DATA", "CACHE", "STATE")}
        return Settings(env={"HOME": str(tmp_path), **unset, **env})

    return make


@pytest.mark.parametrize(
    ("files", "unconfinable"),
    [
        ({}, ""),
        ({CONFIG: {"model": "anthropic/m"}, LOGINS: {"openai": {"type": "oauth"}}}, ""),
        ({LOGINS: {"openai": {"type": "oauth"}}}, "openai"),
        ({CONFIG: {"model": "zai/m"}, CATALOG: {"zai": {"api": "https://z.example"}}}, ""),
        ({CONFIG: {"model": "cf/m"}, CATALOG: {"cf": {"api": "https://c.example/${ID}"}}}, "cf"),
        ({CONFIG: {"model": "x/m", "provider": {"x": {"api": "https://x", "npm": "own"}}}}, "x"),
        ({CONFIG: {"provider": 5}}, ""),
    ],
)
def test_only_the_provider_in_use_decides_about_a_cell(settings_with, files, unconfinable):
    assert accounts.confinement_problem(settings_with(files)).rpartition(" ")[2] == unconfinable


def test_the_keyless_service_is_never_a_stand_in_for_the_owners_provider(settings_with):
    assert list(accounts.accounts(Owner(settings_with({})), "")) == ["opencode"]
    assert list(accounts.accounts(Owner(settings_with({})), "openai/m")) == ["openai"]
    assert not accounts.accounts(Owner(settings_with({}, RARE_API_KEY="a")), "")
    keys = {"GROQ_API_KEY": "a", "XAI_API_KEY": "b"}
    owner = Owner(settings_with({CONFIG: {"disabled_providers": ["xai"]}}, **keys))
    assert {name: each.key for name, each in accounts.accounts(owner, "").items()} == {"groq": "a"}


@pytest.mark.parametrize(
    ("config", "is_refused"),
    [
        ({"plugin": ["./own.js", "trusted"], "references": {"a": {"path": "../a"}}}, False),
        ({"plugin": [["other", {}]]}, True),
        ({"plugins": [{"package": "github:a/b"}]}, True),
        ({"references": {"a": "a/b"}}, True),
        ({"references": {"a": {"repository": "/host.example/a/b", "package": "./a"}}}, True),
    ],
)
def test_a_project_has_nothing_downloaded_outside_a_cell(
    settings_with, tmp_path, config, is_refused
):
    files = {CONFIG: {"plugin": ["trusted"]}, "shop/opencode.json": config, "shop/.git": ""}
    owner = Owner(settings_with(files))
    start = (owner, HookTerms(home=Home(tmp_path), longest_hold=1), str(tmp_path / "shop/till"))
    if is_refused:
        with pytest.raises(ConfigError, match="would download unasked"):
            launch.environment(*start)
    else:
        assert launch.NO_AGENT in launch.environment(*start)["OPENCODE_CONFIG_CONTENT"]


@pytest.mark.parametrize(
    ("tool", "given", "expected"),
    [
        ("bash", {"command": "git status"}, "none"),
        ("bash", {"command": "ls"}, "some"),
        ("bash", {"command": "git status && git commit"}, "asks"),
        ("bash", {"command": "for a in b; do echo $(git tag v1); done"}, "asks"),
        ("write", {"filePath": "/shop/db/a.sql", "content": ""}, "asks"),
        ("write", {"filePath": "/shop/a.sql", "content": ""}, "none"),
    ],
)
def test_the_last_rule_that_matches_any_part_of_a_call_counts(tool, given, expected):
    bash = {"*": "ask", "git *": "ask", "git status": "allow"}
    rules = own_rules.rules_in({"permission": {"bash": bash, "edit": {"db/*": "ask"}}})
    call = to_call({"tool_name": tool, "tool_input": given, "cwd": "/shop"})
    assert own_rules.about(call, rules) == expected


def test_only_a_last_step_that_ends_with_an_answer_finishes_a_turn():
    def failure(*rows):
        stream = Stream()
        for row in rows:
            stream.see(row, 0)
        return stream.conclude("", began=True).failure

    def step(reason):
        return {"type": "step_start"}, {"type": "step_finish", "part": {"reason": reason}}

    overflow = {"type": "error", "error": {"name": "ContextOverflowError"}}
    assert failure(*step("stop"), *step("tool-calls")) == "error"
    assert failure(*step("stop"), overflow) == "error"
    assert failure(overflow, *step("stop")) is None
