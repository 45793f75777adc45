"""Dollars for usage, at list price."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from daemon.budget.model import Usage
from daemon.config.model import Price

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo, Provider

# Above the list price of the usual coding models, so that an unknown one trips a ceiling early.
FALLBACK = Price(input=15, output=75, cache_read=1.5, cache_write=18.75)
ONE_HOUR_WRITE = 1.6  # times the price of a five-minute cache write
US_ONLY = 1.1  # Anthropic's surcharge on tokens for `inference_geo: "us"`, which the list lacks

_LOCAL_PROVIDERS = ("ollama", "ollama-chat", "lmstudio", "oss")
# Ollama's tags for a size, a quantisation or the newest build; a file of weights; a router's
# prefix for a local server, and its suffix for a model that it gives away.
_FREE_NAME = re.compile(
    r"^[^:]+:(latest$|free$|e?[\d.x]+[bm]\b|i?q\d|b?fp?16)|\bgguf\b|\bmlx\b"
    r"|^(ollama|ollama_chat|lm_?studio)/"
)
_CLOSED_MODEL = re.compile(r"claude|gemini|gpt-\d|grok")  # whatever a gateway appends to its name
_RESELLERS_PARTS = re.compile(r"^([a-z-]+\.)+(?=[a-z])|(-v\d+(:\d+)?)?(@\w+)?(\[\w+\])?$")


def price(
    usage: Usage, overrides: Mapping[str, Price], lists: Sequence["DataSnapshot"]
) -> tuple[float, bool]:
    """Dollars from the first list that knows the model, and whether they are the fallback's."""
    if rate := own_price(usage.model, overrides):
        return _at_rate(usage, rate), False
    if is_free(usage):
        return 0.0, False
    for prices in lists:
        # Of an open model's many hosts the one in use is not known, so the dearest counts.
        offers = _offers(usage.model, prices)
        if usd := max((_at_list_price(usage, *offer) for offer in offers), default=0):
            return usd, False
    if stated := usage.terms.get("stated_usd"):
        return float(stated), False
    return _at_rate(usage, FALLBACK), bool(usage.tokens)


def own_price(model: str, overrides: Mapping[str, Price]) -> Price | None:
    return overrides.get(model) or overrides.get(plain_name(model))


def is_free(usage: Usage) -> bool:
    """Whether its name or provider shows that it costs nothing.

    An address on loopback would not show that, since a paid proxy has one too.
    """
    name = usage.model.lower()
    if name.endswith("cloud"):  # Ollama passes these on to its own servers
        return False
    if usage.terms.get("provider") in _LOCAL_PROVIDERS:
        return True
    return bool(_FREE_NAME.search(name)) and not _CLOSED_MODEL.match(plain_name(name))


def plain_name(model: str) -> str:
    """Without what Bedrock, Vertex or a router add, as in us.anthropic.NAME-v1:0 or NAME@DATE."""
    return _RESELLERS_PARTS.sub("", model.lower().rpartition("/")[2])


def _offers(model: str, prices: "DataSnapshot") -> Iterator[tuple["Provider", "ModelInfo"]]:
    """The maker's entry, or else every host's entry of exactly this name."""
    name = plain_name(model)
    for spelling in (name, model):
        try:
            offer = prices.find_provider_model(spelling, None, None, None)
        except LookupError:
            continue
        yield offer
        return
    for provider in prices.providers:
        for entry in provider.models:
            if name in entry.id.lower() and name == plain_name(entry.id):
                yield provider, entry


def _at_list_price(usage: Usage, provider: "Provider", model: "ModelInfo") -> float:
    """Zero where the entry has no price that can be used."""
    import genai_prices

    moment = datetime.fromtimestamp(usage.at, UTC) if usage.at else datetime.now(UTC)
    counts = genai_prices.Usage(
        input_tokens=usage.input + usage.cache_read + usage.cache_write,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=min(usage.cache_write_1h, usage.cache_write),
        output_tokens=usage.output,
        web_searches=usage.web_searches,
    )
    try:
        listed = model.calc_price(
            counts, provider, genai_request_timestamp=moment, price_context=dict(usage.terms)
        )
    except ValueError:
        return 0.0
    surcharge = 0.0
    list_has_surcharge = any(
        "inference_geo" in variant.when for variant in model.price_variants or ()
    )
    if usage.terms.get("inference_geo") == "us" and not list_has_surcharge:
        surcharge = float(listed.input_price + listed.output_price) * (US_ONLY - 1)
    return float(listed.total_price) + surcharge


def _at_rate(usage: Usage, rate: Price) -> float:
    read = rate.input if rate.cache_read is None else rate.cache_read
    write = rate.input if rate.cache_write is None else rate.cache_write
    long_write = rate.cache_write_1h
    if long_write is None:
        long_write = write * ONE_HOUR_WRITE if write > rate.input else write
    long_lived = min(usage.cache_write_1h, usage.cache_write)
    per_million = (
        usage.input * rate.input
        + usage.output * rate.output
        + usage.cache_read * read
        + (usage.cache_write - long_lived) * write
        + long_lived * long_write
    )
    return per_million / 1e6 + usage.web_searches * rate.web_search
