"""Each runner says how a turn is billed, in time for the cap to hold in the first turn."""

import json

import pytest

from bridges.agents.claude_code.outcome import Outcome
from bridges.agents.codex.outcome import billing_of
from tests.e2e import claude_cli, codex_cli, gemini_cli, opencode_cli
from tests.sentinels.loop.stage import Stage
from tests.sentinels.sessions import notices_about

FIRST_PARTY = {"apiProvider": "firstParty"}


def costly(cli):
    size = {"output_tokens" if cli in (claude_cli, opencode_cli) else "output": 20_000}
    return [{**cli.shell(f"echo {n}"), "usage": size} for n in range(4)]


def capped(desk, agent):
    stage = Stage(desk, agent)
    desk.configure(loop={"metered_usd": 0.01})
    return stage


@pytest.mark.parametrize(
    ("agent", "cli"),
    [
        pytest.param("claude-code", claude_cli, marks=pytest.mark.needs("claude")),
        pytest.param("codex", codex_cli, marks=pytest.mark.needs("codex")),
        pytest.param("gemini-cli", gemini_cli, marks=pytest.mark.needs("gemini")),
        pytest.param("opencode", opencode_cli, marks=pytest.mark.needs("opencode")),
    ],
)
def test_a_metered_run_is_cut_in_its_first_turn(desk, agent, cli):
    stage = capped(desk, agent)
    with cli.scripted(desk, costly(cli)) as model:
        desk.start()
        run = stage.work()
    assert (run["stopReason"], run["billing"], run["turns"]) == ("budget-halt", "api", 1)
    assert "metered_usd" in run["stopDetail"] and len(model.requests) <= 2


@pytest.mark.needs("claude")
def test_only_the_bridges_table_takes_claude_code_off_its_subscription(desk):
    stage = capped(desk, "claude-code")
    with claude_cli.scripted(desk, costly(claude_cli) * 3, subscription=True) as model:
        # Each cloud's own login is skipped, and its address is the fake's.
        clouds = {
            "CLAUDE_CODE_SKIP_FOUNDRY_AUTH": "1",
            "ANTHROPIC_FOUNDRY_BASE_URL": model.url,
            "CLAUDE_CODE_SKIP_MANTLE_AUTH": "1",
            "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": model.url,
        }
        claude_cli.write_settings(desk.user_home, env={"CLAUDE_CODE_USE_MANTLE": "1", **clouds})
        desk.start()
        for env in ({"CLAUDE_CODE_USE_FOUNDRY": "1"}, {"ANTHROPIC_AUTH_TOKEN": "dummy"}):
            desk.reconfigure(agents={"claude-code": {"env": env}})
            run = stage.work(maxTurns=1)
            assert (run["stopReason"], run["billing"]) == ("budget-halt", "api"), run
            desk.reconfigure(agents={"claude-code": {"env": dict.fromkeys(env)}})
        run = stage.work(maxTurns=1)
    assert (run["stopReason"], run["billing"]) == ("max-turns", "subscription")
    assert run["costUsd"] > 0.01


@pytest.mark.needs("claude")
@pytest.mark.parametrize(("plan", "billing"), [("max", "subscription"), ("enterprise", "api")])
def test_a_stored_login_is_billed_by_its_plan_whatever_key_helper_is_set(desk, plan, billing):
    stage = capped(desk, "claude-code")
    login = {
        "accessToken": "dummy",
        "expiresAt": 4_000_000_000_000,
        "scopes": ["user:inference"],
        "subscriptionType": plan,
    }
    settings = claude_cli.write_settings(desk.user_home, apiKeyHelper="echo a-key")
    settings.with_name(".credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
    with claude_cli.scripted(desk, costly(claude_cli)[:1]) as model:
        desk.configure(agents={"claude-code": {"env": {"ANTHROPIC_API_KEY": None}}}).start()
        run = stage.work(maxTurns=1)
    assert model.requests and run["billing"] == billing
    assert run["stopReason"] == ("budget-halt" if billing == "api" else "max-turns")


@pytest.mark.parametrize(
    ("account", "later", "billing"),
    [
        ({**FIRST_PARTY, "subscriptionType": "Claude Max"}, {}, "subscription"),
        ({**FIRST_PARTY, "tokenSource": "claude.ai", "apiKeySource": "helper"}, {}, "api"),
        ({**FIRST_PARTY, "tokenSource": "something new"}, {}, "api"),
        ({"apiProvider": "something new", "subscriptionType": "Claude Max"}, {}, "api"),
        ({}, {}, "api"),
        ({**FIRST_PARTY, "tokenSource": "none"}, {}, "unknown"),
        ({**FIRST_PARTY, "subscriptionType": "Claude Max"}, {"isUsingOverage": True}, "api"),
    ],
)
def test_what_claude_code_says_of_its_account(account, later, billing):
    outcome = Outcome()
    outcome.see({"type": "control_response", "response": {"response": {"account": account}}})
    outcome.see({"type": "system", "subtype": "init", "apiKeySource": "none"})
    outcome.see({"type": "rate_limit_event", "rate_limit_info": later})
    assert outcome.billing == billing


@pytest.mark.parametrize(
    ("account", "provider", "billing"),
    [
        ({"type": "chatgpt", "planType": "plus"}, "openai", "subscription"),
        ({"type": "chatgpt", "planType": "plus"}, "proxy", "api"),
        ({"type": "chatgpt", "planType": "enterprise_cbp_usage_based"}, "openai", "api"),
        ({"type": "chatgpt", "planType": "unknown"}, "openai", "api"),
        ({"type": "apiKey"}, "openai", "api"),
    ],
)
def test_what_codex_says_of_its_account(account, provider, billing):
    assert billing_of({"account": account, "requiresOpenaiAuth": True}, provider) == billing


def test_a_runner_that_says_nothing_is_metered_and_a_change_of_route_is_told(desk):
    stage = Stage(desk)
    desk.start()
    run = stage.work({"tokens": [25], "run": "sleep 200"})
    assert run["stopReason"] == "budget-halt" and "metered_usd" in run["stopDetail"]
    for billing in ("api", "subscription", "api", "api"):
        stage.work({"result": {"billing": billing}}, maxTurns=1)
    assert len(notices_about(desk, "now billed by the token")) == 1
