"""Tokens and quota, from hooks, transcripts and the app server.

Codex's running totals are never used: a resumed thread repeats them and a subagent may inherit
them. Each reply counts by its response id, which the hook and the transcript both carry.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from bridges.agents.codex.transcript import SETTINGS_ROW
from bridges.model_apis.responses.usage import reply_usage
from daemon.agents.fields import Json, text
from daemon.agents.transcripts import time_of
from daemon.plugin import Quota, TranscriptFormat, Usage

_WINDOWS: dict[int, Literal["five_hour", "weekly"]] = {5: "five_hour", 168: "weekly"}  # by hours
_HEADERS = {
    "used_percent": "used-percent",
    "window_minutes": "window-minutes",
    "resets_at": "reset-at",
}


def terms_of(settings: Json) -> dict[str, str]:
    """What a thread's settings mean for the price. Neither a hook nor a reply's record has it."""
    if not settings:
        return {}
    tier = text(settings, "service_tier") or "default"
    return {"service_tier": tier, "provider": text(settings, "model_provider_id")}


def quotas(limits: Json) -> Iterator[Quota]:
    """From a transcript's `rate_limits` or the app server's `rateLimits`."""
    if (limits.get("limit_id") or limits.get("limitId") or "codex") != "codex":
        return  # the allowance of a single model
    for window in filter(None, (limits.get("primary"), limits.get("secondary"))):
        percent = window.get("used_percent", window.get("usedPercent"))
        minutes = window.get("window_minutes", window.get("windowDurationMins"))
        resets = window.get("resets_at", window.get("resetsAt"))
        if resets and (name := _WINDOWS.get(round((minutes or 0) / 60))):
            yield Quota(window=name, percent=float(percent), resets_at=float(resets))


def quotas_in_headers(headers: Mapping[str, str]) -> Iterator[Quota]:
    """From a reply of the model's server. Raises ValueError."""

    def window(name: str) -> Json:
        figures = {key: headers.get(f"x-codex-{name}-{end}") for key, end in _HEADERS.items()}
        return {key: float(figure or 0) for key, figure in figures.items()}

    return quotas({"primary": window("primary"), "secondary": window("secondary")})


def _parse(row: dict[str, Any], memo: dict[str, Any]) -> Iterator[Usage | Quota]:
    payload = row["payload"]
    terms = memo.get("terms", {})
    kind = payload.get("type")
    if row["type"] == "token_usage_record":
        yield from reply_usage(payload, payload["usage"], terms, time_of(row))
    elif kind == "token_count":
        yield from quotas(payload.get("rate_limits") or {})
    elif kind == "thread_settings_applied":
        settings = payload["thread_settings"]
        memo.update(terms=terms_of(settings), model=text(settings, "model"))
    # Opening a page that a search has found is not billed.
    elif kind == "web_search_call" and text(payload.get("action") or {}, "type") == "search":
        key = text(payload, "id") or row["timestamp"]
        model = memo.get("model") or "unknown"
        yield Usage(key=f"search:{key}", model=model, web_searches=1, terms=terms, at=time_of(row))


_SETTINGS = ("model", "model_provider_id", "service_tier")
_PAYLOAD = ("type", "id", "response_id", "model", "usage", "rate_limits", "action.type")

TRANSCRIPT = TranscriptFormat(
    _parse,
    needles=(b'"token_usage_record"', b'"used_percent"', SETTINGS_ROW, b'"web_search_call"'),
    fields=(
        *("type", "timestamp"),
        *(f"payload.{name}" for name in _PAYLOAD),
        *(f"payload.thread_settings.{name}" for name in _SETTINGS),
    ),
)
