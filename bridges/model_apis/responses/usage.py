"""The usage that a response tells of."""

from collections.abc import Mapping

from daemon.agents.fields import Json, text
from daemon.plugin import Usage


def reply_usage(
    record: Json, counts: object, terms: Mapping[str, str] | None = None, at: float | None = None
) -> list[Usage]:
    """`record` names the response and the model. The input count includes the cached tokens."""
    if not isinstance(counts, dict) or not (key := text(record, "response_id")):
        return []
    read = _tokens(counts, "cached_input")
    written = _tokens(counts, "cache_write_input")
    usage = Usage(
        key=key,
        model=text(record, "model") or "unknown",
        input=max(_tokens(counts, "input") - read - written, 0),
        output=_tokens(counts, "output"),
        cache_read=read,
        cache_write=written,
        terms=terms or {},
        at=at,
    )
    return [usage]


def _tokens(counts: Json, kind: str) -> int:
    count = counts.get(f"{kind}_tokens")
    return count if isinstance(count, int) and 0 < count < 2**40 else 0
