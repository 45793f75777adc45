"""The usage that a message tells of."""

from collections.abc import Iterator

from daemon.agents.fields import Json
from daemon.plugin import Usage


def usages_of(message: Json, at: float | None = None) -> Iterator[Usage]:
    """Keyed by the message's id, which every repetition of it keeps, in whichever file.

    The reply comes first. The server may have made further requests for it, which are listed
    under `iterations` and billed on top: a compaction, an advisor, an attempt that broke off.
    """
    key = str(message["id"])
    model = str(message["model"])
    counts = message["usage"]
    terms = {
        name: value
        for name, value in counts.items()
        if isinstance(value, str) and value not in ("", "standard")
    }
    yield _usage(key, model, counts, terms, at)
    steps = counts.get("iterations") or []
    fell_back = any(step.get("type") == "fallback_message" for step in steps)
    for index, step in enumerate(steps):
        kind = step.get("type")
        broke_off = fell_back and kind == "message" and step.get("output_tokens")
        if broke_off or kind not in ("message", "fallback_message"):
            # An advisor is another model's request, which the reply's speed says nothing about.
            own = dict(terms)
            if kind == "advisor_message":
                own.pop("speed", None)
            yield _usage(f"{key}:{index}", str(step.get("model") or model), step, own, at)


def _usage(key: str, model: str, counts: Json, terms: dict[str, str], at: float | None) -> Usage:
    written = counts.get("cache_creation") or {}
    for_an_hour = int(written.get("ephemeral_1h_input_tokens") or 0)
    by_lifetime = for_an_hour + int(written.get("ephemeral_5m_input_tokens") or 0)
    return Usage(
        key=key,
        model=model,
        input=int(counts.get("input_tokens") or 0),
        output=int(counts.get("output_tokens") or 0),
        cache_read=int(counts.get("cache_read_input_tokens") or 0),
        cache_write=max(int(counts.get("cache_creation_input_tokens") or 0), by_lifetime),
        cache_write_1h=for_an_hour,
        web_searches=int((counts.get("server_tool_use") or {}).get("web_search_requests") or 0),
        terms=terms,
        at=at,
    )
