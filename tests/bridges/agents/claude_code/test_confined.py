"""What Claude Code's side of the model's door passes, and what a cell gets of the settings."""

import asyncio
import json
import os
from pathlib import Path

import pytest

from bridges.agents.claude_code import own_rules
from bridges.agents.claude_code.confined.account import find_account
from bridges.agents.claude_code.confined.cell_settings import local_servers, public_settings
from bridges.agents.claude_code.confined.login import Login
from bridges.agents.claude_code.confined.owner import Owner, confinement_problem
from bridges.agents.claude_code.settings import Settings
from bridges.model_apis.messages.reach import reach_of
from daemon.agents.confined.uplink import Uplink
from daemon.plugin import Call

KEY = "sk-ant-api03-" + "aB3dE9" * 8
ADDRESS = {"type": "url", "url": "https://example.org/a"}


def saying(*blocks):
    return {"messages": [{"role": "user", "content": list(blocks)}]}


@pytest.mark.parametrize(
    ("body", "reaches"),
    [
        ({"tools": [{"type": "web_search_20250305"}, {"name": "Bash"}], "stream": True}, False),
        ({"tools": [{"name": "a", "input_schema": {"properties": {"source": {}}}}]}, False),
        (saying({"type": "tool_use", "input": {"source": ADDRESS}}), False),
        (saying({"type": "image", "source": {"type": "base64", "data": "AA=="}}), False),
        ({"mcp_servers": [ADDRESS]}, True),
        ({"MCP_Servers": [ADDRESS]}, True),
        ({"api_base": "https://example.org"}, True),
        ({"tools": [{"type": "web_fetch_20250910"}]}, True),
        ({"tools": [{"type": "not_yet_known_20300101"}]}, True),
        (saying({"type": "tool_addition", "tool": {"type": "mcp_toolset"}}), True),
        (saying({"type": "tool_result", "content": [{"type": "image", "source": ADDRESS}]}), True),
        (saying({"type": "document", "source": {"type": "file", "file_id": "f"}}), True),
    ],
)
def test_what_would_have_the_servers_reach_out(body, reaches):
    assert bool(reach_of(body)) is reaches


def test_settings_lose_their_secrets_and_rules_keep_their_meaning():
    rules = {"allow": ["Bash(ls)", f"Bash(curl -H 'x-api-key: {KEY}')"]}
    rules["deny"] = ["Read(~/diary)", "Edit(/hooks/**)"]
    given = {"model": "opus", "apiKeyHelper": "pass x", "new": {"authToken": "abc"}}
    kept = public_settings({**given, "permissions": rules}, Path("/me/.claude"), Path("/me"))
    assert kept.keys() == {"model", "permissions"}
    assert kept["permissions"]["allow"] == ["Bash(ls)"]
    assert {"Read(//me/diary)", "Edit(//me/.claude/hooks/**)"} < set(kept["permissions"]["deny"])
    servers = {
        "local": {"command": "lint-server", "args": ["--stdio"]},
        "keyed": {"command": "db", "args": ["--password", "hunter22"]},
        "fetched": {"command": "npx", "args": ["-y", "some-server"]},
        "remote": {"type": "http", "url": "https://example.org"},
        "nightdesk": {"command": "nightdesk"},
    }
    assert list(local_servers(servers)) == ["local"]


@pytest.mark.parametrize(
    ("rule", "call", "names"),
    [
        ("Bash(git push:*)", {"command": "cd a && git 'push' origin"}, True),
        ("Bash(git push --force *)", {"command": "git push origin"}, False),
        ("Bash", {"command": "ls"}, True),
        ("Edit(~/notes/**/*.pem)", {"kind": "write", "paths": ("/me/notes/a.pem",)}, True),
        ("Edit(*.pem)", {"kind": "write", "paths": (".claude/a.md",)}, False),
    ],
)
def test_which_rules_name_a_call(rule, call, names):
    assert own_rules.names_call(rule, Call(**{"kind": "shell", "tool": "Bash", **call})) is names


@pytest.mark.parametrize(
    ("env", "plan", "state", "billing"),
    [
        ({}, None, {}, None),
        ({}, "max", {}, "subscription"),
        ({}, "enterprise", {}, "api"),
        ({}, None, {"primaryApiKey": KEY}, "api"),
        ({"ANTHROPIC_AUTH_TOKEN": KEY}, "max", {}, "api"),
        ({"CLAUDE_CODE_OAUTH_TOKEN": KEY}, None, {}, "subscription"),
    ],
)
async def test_the_credential_says_who_pays(tmp_path, env, plan, state, billing):
    (tmp_path / ".claude.json").write_text(json.dumps(state))
    (tmp_path / "settings.json").write_text(json.dumps({"env": {"ANTHROPIC_API_KEY": KEY}}))
    if plan:
        login = {"claudeAiOauth": {"accessToken": KEY, "subscriptionType": plan}}
        (tmp_path / ".credentials.json").write_text(json.dumps(login))
    owner = Owner.read(Settings(env={"CLAUDE_CONFIG_DIR": str(tmp_path), **env}))
    account = await find_account(owner, Uplink({}))
    assert (account and account.billing) == billing
    assert KEY not in repr(account)


def test_a_cloud_provider_is_named_as_the_reason_for_no_cell():
    assert confinement_problem(Settings(env={"CLAUDE_CODE_USE_VERTEX": "0"})) == ""
    assert "BEDROCK" in confinement_problem(Settings(env={"CLAUDE_CODE_USE_BEDROCK": "1"}))


async def test_the_lock_waits_for_a_session_but_not_for_one_that_died(tmp_path):
    folder = tmp_path / ".claude"
    held, older = folder / ".oauth_refresh.lock", tmp_path / ".claude.lock"
    held.mkdir(parents=True)

    async def renew():
        async with Login(folder, {}, Uplink({})).lock():
            assert older.is_dir()

    renewing = asyncio.create_task(renew())
    await asyncio.wait([renewing], timeout=0.2)
    assert not renewing.done()
    os.utime(held, (0, 0))
    await renewing
    assert not held.exists()
    assert not older.exists()
