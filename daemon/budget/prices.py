"""Dollars for tokens, at list price."""

from collections.abc import Mapping
from datetime import UTC, datetime
from importlib import metadata

from daemon.budget.model import Usage
from daemon.config.model import Price

# Above the list price of the usual coding models, so that an unknown one trips a ceiling early.
FALLBACK = Price(input=15, output=75, cache_read=1.5, cache_write=18.75)


def price(usage: Usage, overrides: Mapping[str, Price]) -> tuple[float, bool]:
    """Dollars, and whether they come from the fallback. The first call is slow: use a thread."""
    if usage.model in overrides:
        return _at(usage, overrides[usage.model]), False
    if not usage.tokens:
        return 0.0, False
    import genai_prices  # about 23 MiB, which a daemon that sees no usage never needs

    tokens = genai_prices.Usage(
        input_tokens=usage.input + usage.cache_read + usage.cache_write,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_tokens=usage.output,
    )
    moment = datetime.fromtimestamp(usage.at, UTC) if usage.at else None
    try:
        known = genai_prices.calc_price(tokens, usage.model, genai_request_timestamp=moment)
    except (LookupError, ValueError):
        return _at(usage, FALLBACK), True
    return (float(known.total_price), False) if known.total_price else (_at(usage, FALLBACK), True)


def _at(usage: Usage, rate: Price) -> float:
    read = rate.input if rate.cache_read is None else rate.cache_read
    write = rate.input if rate.cache_write is None else rate.cache_write
    total = usage.input * rate.input + usage.output * rate.output
    return (total + usage.cache_read * read + usage.cache_write * write) / 1e6


def prices_source() -> tuple[str, str]:
    """The price list's name, and the day it was installed: it carries no date of its own."""
    package = metadata.distribution("genai-prices")
    installed = package.locate_file("genai_prices/data.py").stat().st_mtime  # type: ignore[attr-defined]
    return f"genai-prices {package.version}", f"{datetime.fromtimestamp(installed, UTC):%Y-%m-%d}"
