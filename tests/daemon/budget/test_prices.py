"""The expected dollars are worked out from the vendors' rates per million tokens."""

from dataclasses import replace

import pytest
from genai_prices.data_snapshot import get_snapshot

from bridges.model_apis.messages.usage import usages_of
from daemon.budget.model import Usage
from daemon.budget.prices import price
from daemon.config.model import Price

REPLY = {"input_tokens": 1000, "output_tokens": 100}
OPUS = 0.006  # that reply at $4 and $20


def priced(usage, **overrides):
    return price(usage, overrides, [get_snapshot()])


def step(kind, given, output, **more):
    return {"type": kind, "input_tokens": given, "output_tokens": output, **more}


@pytest.mark.parametrize(
    ("usage", "dollars"),
    [
        ({}, OPUS),
        ({"cache_creation_input_tokens": 10_000}, OPUS + 0.05),
        (
            {
                "cache_creation_input_tokens": 10_000,
                "cache_creation": {"ephemeral_1h_input_tokens": 9000},
            },
            OPUS + 0.072 + 0.005,
        ),
        ({"speed": "fast"}, 2 * OPUS),
        ({"server_tool_use": {"web_search_requests": 3, "web_fetch_requests": 9}}, OPUS + 0.03),
        ({"inference_geo": "us", "server_tool_use": {"web_search_requests": 1}}, 1.1 * OPUS + 0.01),
        ({"iterations": [step("compaction", 100_000, 0), step("message", 1000, 100)]}, OPUS + 0.4),
        (
            {"iterations": [step("advisor_message", 100_000, 0, model="claude-sonnet-5-6")]},
            OPUS + 0.2,
        ),
        (
            {"iterations": [step("message", 1000, 100), step("fallback_message", 1000, 100)]},
            2 * OPUS,
        ),
        ({"iterations": [step("message", 1000, 0), step("fallback_message", 1000, 100)]}, OPUS),
        (dict.fromkeys(("iterations", "speed", "cache_creation", "server_tool_use")), OPUS),
    ],
)
def test_all_that_anthropic_bills_of_a_reply(usage, dollars):
    message = {"id": "m", "model": "claude-opus-5-6", "usage": REPLY | usage}
    assert sum(priced(part)[0] for part in usages_of(message)) == pytest.approx(dollars)


@pytest.mark.parametrize(
    ("model", "given", "tier", "dollars"),
    [
        ("gpt-6.2-sol", 100_000, "default", 0.2),
        ("gpt-6.2-sol", 100_000, "priority", 0.4),
        ("gpt-6.2-sol", 100_000, "fast", 0.4),
        ("gpt-6.1-sol", 100_000, "flex", 0.1),
        ("gpt-6.2-sol", 300_000, "default", 1.2),
        ("gemini-3.1-pro-preview", 300_000, "default", 1.2),
        ("claude-sonnet-4-5", 300_000, "default", 1.8),
    ],
)
def test_service_tiers_and_long_contexts(model, given, tier, dollars):
    usage = Usage(key="k", model=model, input=given, terms={"service_tier": tier})
    assert priced(usage) == (pytest.approx(dollars), False)


@pytest.mark.parametrize(
    "model",
    [
        "us.anthropic.claude-opus-5-6-v1:0",
        "global.anthropic.claude-opus-5-6",
        "us-gov.anthropic.claude-opus-5-6-20261001-v1:0[1m]",
        "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-opus-5-6-v1:0",
        "claude-opus-5-6@20261001",
        "publishers/anthropic/models/claude-opus-5-6@default",
        "anthropic/claude-opus-5.6",
        "Claude-Opus-5-6[1m]",
    ],
)
def test_a_resellers_id_has_the_models_price(model):
    assert priced(Usage(key="k", model=model, input=1000, output=100)) == (
        pytest.approx(OPUS),
        False,
    )


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        ("qwen3-coder:30b", ""),
        ("gpt-oss:20b", ""),
        ("deepseek-r1:latest", ""),
        ("llama3.3:70b-instruct-q4_K_M", ""),
        ("unsloth/Devstral-Small-GGUF", ""),
        ("ollama/mistral", ""),
        ("openai/gpt-oss-20b", "lmstudio"),
        ("my-own", "ollama"),
    ],
)
def test_a_local_model_is_free(model, provider):
    usage = Usage(key="k", model=model, input=1000, terms={"provider": provider})
    assert priced(usage) == (0, False)


@pytest.mark.parametrize(
    "model",
    [
        "new-model",
        "claude-opus-99",
        "us.anthropic.claude-opus-99-v1:0",
        "ft:new-model:acme::8b",
        "new-model:480b-cloud",
        "claude-opus-99:1m",
        "gpt-99:latest",
        "acme/new-model:nitro",
        "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/7b2",
        "",
    ],
)
def test_an_unknown_model_is_never_free(model):
    usage = Usage(key="k", model=model, input=1000, output=100, cache_read=10_000)
    assert priced(usage) == (pytest.approx(0.0375), True)


def test_an_open_model_with_no_sign_of_where_it_runs_has_a_hosts_price():
    dollars, guessed = priced(Usage(key="k", model="openai/gpt-oss-20b", input=10**6))
    assert 0 < dollars < 1 and not guessed


def test_the_owners_price_comes_first():
    usage = Usage(key="k", model="m:8b", cache_write=10**6, cache_write_1h=10**6, web_searches=1)
    rate = Price(input=2, output=10, cache_write=2.5)
    assert priced(usage, **{"m:8b": rate}) == (pytest.approx(4.01), False)
    rate = Price(input=2, output=10, cache_write_1h=3, web_search=0)
    assert priced(replace(usage, model="us.acme.m-v1:0"), m=rate) == (3, False)
