"""Usage, from the file that the plug-in writes for each conversation, its subagents included.

OpenCode tells a reply's `tokens` only once all its calls have ended, and never a title's. So the
plug-in also notes the provider's `counts` as they arrive. Those wait in the memo, by their request,
and are used if the turn is `over` with no word from OpenCode. A row has `sizes` if the final count
is missing, which is then estimated as at a confined run's door.
"""

from collections.abc import Iterable
from dataclasses import replace

from daemon.agents.fields import Json
from daemon.plugin import TranscriptFormat, Usage


def _usage_in(row: Json, waiting: dict[str, Json]) -> Iterable[Usage]:
    if row.get("over"):
        rows = dict(waiting)
        waiting.clear()
        return untold(rows)
    if "tokens" in row:
        usage = _as_opencode_tells(row)
        if usage.tokens:  # it says 0 of a reply whose stream was cut
            waiting.pop(usage.key, None)
        return [usage]
    usage = _as_the_provider_tells(row)  # a row that cannot be read must not reach the memo
    if row.get("is_title"):
        return [usage]
    waiting[row["id"]] = row
    return []


def untold(waiting: dict[str, Json]) -> list[Usage]:
    """The replies of a turn that is over, which OpenCode has not reported."""
    return [_as_the_provider_tells(row) for row in waiting.values()]


def _as_opencode_tells(row: Json) -> Usage:
    tokens = row["tokens"]
    return Usage(
        key=row["id"],
        model=row["model"],
        input=tokens["input"],
        output=tokens["output"] + tokens["reasoning"],
        cache_read=tokens["cache"]["read"],
        cache_write=tokens["cache"]["write"],
        terms=_terms(row["provider"], row["cost"]),
        at=row["at"],
    )


def _as_the_provider_tells(row: Json) -> Usage:
    from bridges.model_apis.counts import usage_in  # most daemons never need the APIs' formats
    from daemon.agents.confined.spending import estimated

    usage, rates = Usage(key="", model=""), row["rates"]
    if counts := row.get("counts"):
        usage = usage_in(counts, row["model"], row["provider"])
    if sizes := row.get("sizes"):
        usage = estimated(usage, streamed=True, **sizes)
    millionths = (
        usage.input * rates["input"]
        + usage.output * rates["output"]
        + usage.cache_read * rates["cache"]["read"]
        + usage.cache_write * rates["cache"]["write"]
    )
    terms = {**usage.terms, **_terms(row["provider"], millionths / 1e6)}
    return replace(usage, key=row["id"], model=row["model"], terms=terms, at=row["at"])


def _terms(provider: str, usd: float) -> dict[str, str]:
    """It also says 0 where it knows no price. Only of its own service does that mean "free"."""
    is_known = usd > 0 or provider == "opencode"
    return {"provider": provider} | ({"stated_usd": str(usd)} if is_known else {})


TRANSCRIPT = TranscriptFormat(
    _usage_in,
    needles=(b'"at"',),
    fields=(
        *("id", "at", "provider", "model", "tokens", "cost"),
        *("counts", "sizes", "rates", "is_title", "over"),
    ),
)
