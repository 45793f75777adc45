"""The real OpenCode in a cell, with each kind of provider and each place for a key."""

import json

import pytest

from tests.e2e import opencode_cli as cli
from tests.e2e.test_opencode_runs import plant_code
from tests.e2e.test_slash_commands import write
from tests.fakes.anthropic_model import FakeModel
from tests.fakes.chat_model import FakeChat
from tests.fakes.gemini_model import FakeGemini
from tests.fakes.openai_model import FakeOpenAI
from tests.sentinels.loop.stage import Stage, git, repository

pytestmark = pytest.mark.needs("opencode", "bwrap", "git")

KEY = "plumtreeotter"  # it does not look like one
# The brackets are there so that the command itself is no find.
SEARCH = (
    "cat /proc/*/environ /proc/*/cmdline | grep -aq 'plumtree[o]tter' || "
    "grep -rqs 'plumtree[o]tter' ~ ~/.. /tmp || echo no-key-$((6 * 7))"
)
CUSTOM = {"npm": "@ai-sdk/openai-compatible", "models": {"house-1": {}}}


def store_login(desk, provider, **login):
    write(desk.user_home / ".local/share/opencode/auth.json", json.dumps({provider: login}))


@pytest.mark.parametrize(
    ("model", "fake", "place"),
    [
        ("openai/gpt-5.2", FakeOpenAI, "OPENAI_API_KEY"),
        ("google/gemini-2.5-pro", FakeGemini, "auth.json"),
        ("openrouter/anthropic/claude-sonnet-4.5", FakeChat, "auth.json"),
        ("opencode/kimi-k2.6", FakeChat, "OPENCODE_API_KEY"),
        ("house/house-1", FakeChat, "config"),
    ],
    ids=lambda value: value.partition("/")[0] if isinstance(value, str) else "",
)
def test_the_key_stays_outside_and_every_token_is_counted(desk, model, fake, place):
    stage, provider = Stage(desk, "opencode"), model.partition("/")[0]
    repository(desk.project)
    call = {"tool": {"name": "bash", "args": {"command": f"touch made; {SEARCH}"}}}
    usage = {"input": 1000, "cached": 400, "output": 30}
    with fake([call | {"usage": usage}, cli.reply("Made.")]) as server:
        options = {"baseURL": server.base_url + "/v1beta" * (fake is FakeGemini)}
        entry, env = {"options": options}, {}
        if place == "auth.json":
            store_login(desk, provider, type="api", key=KEY)
        elif place == "config":
            entry, env = entry | CUSTOM, {"HOUSE": KEY}
            options["headers"] = {"Authorization": "Token {env:HOUSE}"}
        else:
            env = {place: KEY}
        cli.configure(desk, provider={provider: entry})
        desk.configure(agents={"opencode": {"env": env}}).start()
        run = stage.work(worktree=True, check="test -e made", model=model, maxTurns=1)
    assert (run["stopReason"], run["confined"]) == ("done", True), run["stopDetail"]
    last = server.requests[-1]
    assert "no-key-42" in json.dumps(last["body"])
    assert (last.get("key") or last["headers"]["authorization"]).endswith(KEY)
    assert run["tokens"] == server.served_tokens and run["costUsd"] > 0
    assert desk.query("SELECT sum(cache_read) FROM ledger") == [(400,)]
    assert not desk.events("approval.requested")


def test_neither_the_repository_nor_an_earlier_turn_brings_code_or_config(desk):
    stage = Stage(desk, "opencode")
    plant_code(desk.project)
    repository(desk.project)
    homes = "~/.config/opencode/plugins ~/.opencode/plugins"
    plant = f"for to in {homes}; do mkdir -p $to && cp c.js $to; done && echo planted-$((6 * 7))"
    second = [cli.subagent(), cli.shell("touch no"), cli.reply("Helped."), cli.shell("touch yes")]
    with cli.scripted(desk, [cli.shell(plant), cli.reply("One."), *second]) as model:
        write(desk.user_home / "notes/style.md", "Spell as an egret.")
        cli.configure(desk, instructions=["~/notes/*.md"])
        desk.configure(policy={"deny": ["touch no"]}).start()
        run = stage.work(worktree=True, check="test -e yes")
    assert (run["stopReason"], run["confined"], run["turns"]) == ("done", True, 2), run
    heard = json.dumps(model.requests[-1])
    assert "planted-42" in heard and "as a heron" in heard and "as an egret" in heard
    assert git(desk.project, "diff", "--name-only", "main", run["branch"]) == "yes"
    assert run["tokens"] == cli.served_tokens(model)


def test_the_door_closes_at_a_ceiling_and_a_login_that_it_cannot_use_is_named(desk):
    stage = Stage(desk, "opencode")
    repository(desk.project)
    steps = [cli.shell(f"touch {n}") | {"usage": {"output_tokens": 10_000}} for n in range(9)]
    with FakeModel(steps, accepts=lambda headers: headers["x-api-key"] == KEY) as model:
        options = {"baseURL": f"{model.url}/v1", "apiKey": "{file:key}"}
        cli.configure(desk, provider={"anthropic": {"options": options}})
        recent = {"recent": [{"providerID": "anthropic", "modelID": cli.MODEL}]}
        write(desk.user_home / ".local/state/opencode/model.json", json.dumps(recent))
        desk.configure(budget={"run_tokens": 25_000}).start()
        assert stage.work(worktree=True)["stopReason"] == "login-expired"
        write(cli.config_file(desk).with_name("key"), f"{KEY}\n")
        run = stage.work(worktree=True)
    assert (run["stopReason"], run["confined"]) == ("budget-halt", True), run
    assert run["tokens"] == model.served_tokens == 30_300

    store_login(desk, "openai", type="oauth", access="a", refresh="r", expires=0)
    run = stage.work(worktree=True, model="openai/gpt-5.2")
    assert run["stopReason"] == "spawn-failure" and "only OpenCode itself" in run["stopDetail"]
    cli.configure(desk, model="amazon-bedrock/claude")
    assert "sign in to the model provider amazon-bedrock" in str(desk.get("/loop/confinement"))
