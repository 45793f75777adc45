"""What the door passes to which provider, with which key, and what it counts."""

import pytest

from bridges.model_apis.providers import PROVIDERS, Provider
from bridges.model_apis.switchboard import Account, Switchboard
from daemon.agents.confined.model_api import ModelRequest
from daemon.agents.confined.uplink import Uplink
from daemon.base.errors import Refusal
from daemon.base.masking import mask

ACCOUNTS = {
    "opencode": Account(PROVIDERS["opencode"], "zen-key"),
    "ollama": Account(Provider("http://localhost:11434/v1/"), "", {"X-Team": "herons"}),
}
CHAT = "/opencode/chat/completions"
ELSEWHERE = "https://example.com/?stolen"


def admit(path, method="POST", **body):
    request = ModelRequest(method=method, path=path, query={}, headers={}, body=body)
    return Switchboard(Uplink({}), ACCOUNTS).admit(request)


def saying(part):
    return {"messages": [{"role": "user", "content": [part]}]}


@pytest.mark.parametrize(
    ("path", "url", "headers"),
    [
        ("/opencode/messages", "anthropic/v1/messages", {"x-api-key": "zen-key"}),
        ("/opencode/responses", "openai/v1/responses", {"authorization": "Bearer zen-key"}),
        (
            "/opencode/models/m:generateContent",
            "google/v1beta/models/m:generateContent",
            {"x-goog-api-key": "zen-key"},
        ),
        ("/ollama/chat/completions", "localhost:11434/v1/chat/completions", {"x-team": "herons"}),
    ],
)
def test_each_provider_gets_only_its_own_key_in_its_formats_header(path, url, headers):
    passage = admit(path, model="m")
    assert passage.url.endswith(url) and passage.credential.headers == headers


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/openai/responses", {}),
        ("/opencode/files", {}),
        ("/opencode/messages", {"method": "GET"}),
        ("/opencode/messages", {"mcp_servers": [{"url": ELSEWHERE}]}),
        ("/opencode/responses", {"tools": [{"type": "mcp"}]}),
        ("/opencode/models/m:generateContent", {"tools": [{"urlContext": {}}]}),
        (CHAT, {"plugins": [{"id": "web"}]}),
        (CHAT, {"model": "m:online"}),
        (CHAT, {"tools": [{"type": "openrouter:web_fetch"}]}),
        (CHAT, saying({"type": "image_url", "image_url": {"url": ELSEWHERE}})),
        (CHAT, saying({"type": "file", "file": {"file_data": ELSEWHERE}})),
        (CHAT, saying({"type": "document_url", "document_url": ELSEWHERE})),
    ],
)
def test_nothing_but_inference_passes(path, body):
    with pytest.raises(Refusal):
        admit(path, **body)


def test_a_completion_is_counted_once_it_has_finished_and_on_its_providers_terms():
    picture = saying({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}})
    tally = admit(CHAT, model="big-pickle", top_a=0.5, **picture).tally
    counts = {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 60}}
    list(tally.see({"choices": [{}], "usage": {**counts, "completion_tokens": 1}}))
    assert not tally.complete
    counts |= {"completion_tokens": 5, "total_tokens": 130}
    (usage,) = tally.see({"choices": [{"finish_reason": "stop"}], "usage": counts})
    assert tally.complete and (usage.input, usage.cache_read, usage.output) == (40, 60, 30)
    assert usage.terms == {"provider": "opencode", "stated_usd": "0"}
    (paid,) = admit(CHAT, model="kimi-k3").tally.see({"usage": counts})
    assert "stated_usd" not in paid.terms


def test_a_key_is_masked_from_then_on_and_a_stand_in_is_not():
    keys = {"a": "plum-otter-heron-walnut", "b": "ollama"}
    Switchboard(Uplink({}), {name: Account(Provider(""), key) for name, key in keys.items()})
    assert mask("ollama rejects plum-otter-heron-walnut") == "ollama rejects [masked]"
