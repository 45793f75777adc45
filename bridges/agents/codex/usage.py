"""Tokens and quota, from hooks, transcripts and the app server.

Codex's running totals are never used: a resumed thread repeats them and a subagent may inherit
them. Each reply counts by its response id, which the hook and the transcript both carry.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

from bridges.agents.codex.calls import Payload, text
from daemon.plugin import Quota, TranscriptFormat, Usage

_WINDOWS: dict[int, Literal["five_hour", "weekly"]] = {5: "five_hour", 168: "weekly"}  # by hours


def reply_usage(record: Payload, counts: object, at: float | None = None) -> list[Usage]:
    """`record` names the response and the model. Codex's input count includes the cached tokens."""
    if not isinstance(counts, dict) or not (key := text(record, "response_id")):
        return []
    given, output, read, written = (
        n if isinstance(n := counts.get(f"{name}_tokens"), int) and 0 < n < 2**40 else 0
        for name in ("input", "output", "cached_input", "cache_write_input")
    )
    usage = Usage(
        key=key,
        model=text(record, "model") or "unknown",
        input=max(given - read - written, 0),
        output=output,
        cache_read=read,
        cache_write=written,
        at=at,
    )
    return [usage]


def quotas(limits: Payload) -> Iterator[Quota]:
    """From a transcript's `rate_limits` or the app server's `rateLimits`."""
    if (limits.get("limit_id") or limits.get("limitId") or "codex") != "codex":
        return  # the allowance of a single model
    for window in filter(None, (limits.get("primary"), limits.get("secondary"))):
        percent = window.get("used_percent", window.get("usedPercent"))
        minutes = window.get("window_minutes", window.get("windowDurationMins"))
        resets = window.get("resets_at", window.get("resetsAt"))
        if resets and (name := _WINDOWS.get(round((minutes or 0) / 60))):
            yield Quota(window=name, percent=float(percent), resets_at=float(resets))


def reset_time(readings: list[Quota]) -> float | None:
    """When a spent quota is usable again."""
    return max((quota.resets_at for quota in readings if quota.percent >= 100), default=None)


def _parse(row: dict[str, Any], _memo: dict[str, Any]) -> Iterator[Usage | Quota]:
    payload = row["payload"]
    if row["type"] == "token_usage_record":
        at = datetime.fromisoformat(row["timestamp"]).timestamp()
        yield from reply_usage(payload, payload["usage"], at)
    elif payload.get("type") == "token_count":
        yield from quotas(payload.get("rate_limits") or {})


TRANSCRIPT = TranscriptFormat(_parse, (b'"token_usage_record"', b'"used_percent"'))
