"""Each real CLI with its default model, against its own figure or else that of genai-prices.

Run with -s to see the ratios.
"""

import base64
import contextlib
import json
import sqlite3
from datetime import UTC, datetime
from pathlib import Path

import genai_prices
import pytest

from bridges.agents.claude_code import usage as claude_usage
from bridges.agents.codex import usage as codex_usage
from bridges.agents.gemini_cli import usage as gemini_usage
from bridges.agents.opencode import usage as opencode_usage
from tests.e2e import claude_cli, codex_cli, gemini_cli, opencode_cli
from tests.harness import Desk, until
from tests.sentinels.loop.stage import Stage

PLACES = ("attached", "run", "other host")


@pytest.fixture
def machine(desk, tmp_path, place):
    """Where the agent runs. Of another host the hub opens no file."""
    if place != "other host":
        yield desk
        return
    yield (laptop := Desk(tmp_path / "laptop"))
    laptop.cli("detach")


def attach(desk, machine, agent):
    desk.start()
    if machine is desk:
        desk.cli("attach", agent)
    else:
        token = desk.cli("token", "add", "laptop").stdout
        machine.cli("attach", agent, "--hub", desk.url, stdin=token)


def work(desk, agent):
    stage = Stage(desk, agent)
    desk.configure(policy={"allow": ["WebSearch"]} if agent == "claude-code" else {}).start()
    run = stage.work(maxTurns=1)
    assert run["stopReason"] == "max-turns", run["stopDetail"]


def nothing_is_left_to_count(desk):
    """Only then can it be said that nothing counts twice."""
    formats = (claude_usage, codex_usage, gemini_usage, opencode_usage)
    needles = [needle for form in formats for needle in form.TRANSCRIPT.needles]
    files = desk.query("SELECT path, position, memo FROM transcripts")
    for name, position, memo in files:
        unread = Path(name.removeprefix("laptop:")).read_bytes()[position:]
        if "unsettled totals" in memo or any(needle in unread for needle in needles):
            return False
    return bool(files)


def agrees(desk, reference):
    def ratio():
        return desk.get("/cost")["today"]["usd"] / reference

    with contextlib.suppress(AssertionError):
        until(lambda: ratio() > 0.9999, 15)
    until(lambda: nothing_is_left_to_count(desk), what="the transcripts to be read")
    print(f"nightdesk ÷ reference = {ratio():.4f}")
    assert ratio() == pytest.approx(1, abs=0.02)
    assert not desk.get("/cost")["today"]["fallback"]


def from_proxy(url):
    """A login makes a CLI ask its vendor who that is. The fake, as the proxy, refuses."""
    return {"HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1,localhost"}


def claude_steps(subscription):
    lifetime = "ephemeral_1h_input_tokens" if subscription else "ephemeral_5m_input_tokens"
    usage = {
        "input_tokens": 1200,
        "output_tokens": 900,
        "cache_read_input_tokens": 40_000,
        "cache_creation_input_tokens": 20_000,
        "cache_creation": {lifetime: 20_000},
    }
    steps = claude_cli.shell("ls"), claude_cli.reply("Done.")
    return [step | {"usage": usage} for step in steps]


def claude_says(machine):
    """The total that Claude Code has left in its transcript."""
    (path,) = machine.user_home.glob("**/projects/*/*.jsonl")
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    return [row["totalCostUSD"] for row in rows if row["type"] == "cost-state"][-1]


@pytest.mark.needs("claude")
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("subscription", [False, True], ids=["key", "subscription"])
def test_claude_code_with_a_web_search(desk, machine, place, subscription):
    found = {"input_tokens": 30_000, "server_tool_use": {"web_search_requests": 4}}
    search = [claude_cli.tool("WebSearch", query="the weather"), {"text": "Sun.", "usage": found}]
    steps = [*search, *claude_steps(subscription)]
    with claude_cli.scripted(machine, steps, subscription=subscription) as model:
        if place == "run":
            work(desk, "claude-code")
        else:
            attach(desk, machine, "claude-code")
            with claude_cli.headless(machine, "--allowedTools", "WebSearch") as process:
                assert claude_cli.finish(process)["total_cost_usd"] == claude_says(machine)
    assert "Web search results" in claude_cli.told(model)
    agrees(desk, claude_says(machine))
    assert desk.get("/cost")["today"]["tokens"] == model.served_tokens
    assert desk.query("SELECT substr(key, 1, 6), web_searches FROM ledger WHERE web_searches") == [
        ("search", 4)
    ]


ADVICE = {"type": "advisor_message", "model": "claude-opus-5-6", "input_tokens": 90_000}
ADVICE |= {"output_tokens": 3000, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}


@pytest.mark.needs("claude")
@pytest.mark.parametrize(
    ("subscription", "options", "more"),
    [
        pytest.param(False, (), {}, id="key"),
        pytest.param(True, (), {}, id="subscription"),
        pytest.param(False, (), {"speed": "fast"}, id="fast"),
        pytest.param(False, (), {"inference_geo": "us"}, id="us-only"),
        pytest.param(False, (), {"iterations": [ADVICE]}, id="advisor"),
        pytest.param(False, ("--model", "us.anthropic.claude-sonnet-5-6-v1:0"), {}, id="bedrock"),
    ],
)
def test_claude_codes_replies_are_right_before_its_total_comes(desk, subscription, options, more):
    steps = [step | {"usage": step["usage"] | more} for step in claude_steps(subscription)]
    with claude_cli.scripted(desk, steps, subscription=subscription):
        attach(desk, desk, "claude-code")
        with claude_cli.headless(desk, *options) as process:
            reference = claude_cli.finish(process)["total_cost_usd"]
    agrees(desk, reference)
    assert not desk.query("SELECT * FROM ledger WHERE key LIKE 'rest:%'")
    assert not desk.events("usage.lowered")


@pytest.mark.needs("claude")
def test_claude_code_resumed_and_forked_across_a_restart(desk):
    search = claude_cli.tool("WebSearch", query="the weather")
    steps = [search, {"text": "Sun.", "usage": {"input_tokens": 30_000}}, claude_cli.reply("Done.")]

    def turn(*options):
        with claude_cli.headless(desk, "--allowedTools", "WebSearch", *options) as process:
            result = claude_cli.finish(process)
        agrees(desk, result["total_cost_usd"])
        return result["session_id"]

    with claude_cli.scripted(desk, steps * 3):
        attach(desk, desk, "claude-code")
        session = turn()
        desk.kill()
        desk.start()
        turn("--resume", session)
        turn("--resume", session, "--fork-session")


def listed(model, *, tier=None, **counts):
    context = {"service_tier": tier} if tier else None
    price = genai_prices.calc_price(genai_prices.Usage(**counts), model, price_context=context)
    return float(price.total_price)


USAGE = {"input": 60_000, "cached": 40_000, "output": 900, "reasoning": 300}


def log_in_to_chatgpt(machine, model):
    claims = {"https://api.openai.com/auth": {"chatgpt_plan_type": "plus"}, "exp": 4_000_000_000}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"
    tokens = {"id_token": token, "access_token": token, "refresh_token": "x", "account_id": "a"}
    login = {"tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}
    (machine.user_home / ".codex/auth.json").write_text(json.dumps(login))
    with codex_cli.edited_config(machine) as config:
        config["chatgpt_base_url"] = model.base_url
        config["features"]["enable_request_compression"] = False
        del config["model_providers"]["fake"]["env_key"]
        config["model_providers"]["fake"]["requires_openai_auth"] = True
    machine.env |= from_proxy(model.base_url.removesuffix("/v1"))
    machine.configure(agents={"codex": {"env": from_proxy(model.base_url.removesuffix("/v1"))}})


@pytest.mark.needs("codex")
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("way", ["key", "subscription", "fast"])
def test_codex_with_web_searches(desk, machine, place, way):
    steps = [codex_cli.shell("ls") | {"searches": 2}, codex_cli.reply("Done.")]
    with codex_cli.scripted(machine, [step | {"usage": USAGE} for step in steps]) as model:
        if way == "subscription":
            log_in_to_chatgpt(machine, model)
        if way == "fast":
            with codex_cli.edited_config(machine) as config:
                config["service_tier"] = "fast"
        if place == "run":
            work(desk, "codex")
        else:
            attach(desk, machine, "codex")
            codex_cli.trust_hooks(machine)
            codex_cli.run_headless(machine, "go")
    asked = model.requests[0]["body"]
    assert (asked.get("service_tier") == "priority") == (way == "fast")
    counts = {"input_tokens": 60_000, "cache_read_tokens": 40_000, "output_tokens": 900}
    reply = listed(asked["model"], tier=asked.get("service_tier"), web_searches=1, **counts)
    agrees(desk, 2 * reply)


@pytest.mark.needs("gemini")
@pytest.mark.parametrize(
    ("place", "way"), [*((place, "key") for place in PLACES), ("attached", "subscription")]
)
def test_gemini_cli_with_a_web_search(desk, machine, place, way, monkeypatch):
    monkeypatch.delitem(gemini_cli.OFFLINE, "model")
    steps = [gemini_cli.tool("google_web_search", query="the weather"), gemini_cli.reply("Done.")]
    if way == "subscription":
        login = {"auth": {"selectedType": "oauth-personal"}}
        monkeypatch.setitem(gemini_cli.OFFLINE, "security", login)
    with gemini_cli.scripted(machine, [step | {"usage": USAGE} for step in steps]) as model:
        if way == "subscription":
            env = from_proxy(model.base_url) | {"CODE_ASSIST_ENDPOINT": model.base_url}
            env |= {"GOOGLE_GENAI_USE_GCA": "true", "GOOGLE_CLOUD_ACCESS_TOKEN": "dummy"}
            env |= {"GEMINI_API_KEY": None, "GOOGLE_GEMINI_BASE_URL": None}
            machine.configure(agents={"gemini-cli": {"env": env}})
        if place == "run":
            work(desk, "gemini-cli")
        else:
            attach(desk, machine, "gemini-cli")
            with gemini_cli.headless(machine) as process:
                assert gemini_cli.finish(process)[-1]["status"] == "success"
    asked = model.requests[0]
    assert ("v1internal" in asked["path"]) == (way == "subscription")
    name = asked["body"].get("model") or asked["path"].rpartition("/")[2].partition(":")[0]
    if name == "gemini-3-flash":  # how Gemini CLI names this model to the Code Assist API
        name = "gemini-3.5-flash"
    counts = {"input_tokens": 60_000, "cache_read_tokens": 40_000, "output_tokens": 1200}
    agrees(desk, listed(name, **counts) + listed(name, web_searches=1, **counts))


@pytest.mark.needs("opencode")
@pytest.mark.parametrize("place", PLACES)
def test_opencode_with_a_subagent(desk, machine, place):
    steps = [opencode_cli.subagent(), opencode_cli.reply("Helped."), opencode_cli.reply("Done.")]
    usage = claude_steps(subscription=False)[0]["usage"]
    with opencode_cli.scripted(machine, [step | {"usage": usage} for step in steps]):
        if place == "run":
            work(desk, "opencode")
        else:
            attach(desk, machine, "opencode")
            with opencode_cli.headless(machine) as process:
                opencode_cli.finish(process)
    database = machine.user_home / ".local/share/opencode/opencode.db"
    with contextlib.closing(sqlite3.connect(database)) as stored:
        agrees(desk, stored.execute("SELECT sum(cost) FROM session").fetchone()[0])
