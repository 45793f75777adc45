"""Takes usage and spent quotas from Claude Code's transcripts."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bridges.model_apis.messages.usage import usages_of
from daemon.agents.fields import Json
from daemon.agents.transcripts import time_of
from daemon.budget.model import Total
from daemon.plugin import Conversation, KitContext, Quota, TranscriptFormat, Usage

_TOTALS = {
    "input": "inputTokens",
    "output": "outputTokens",
    "cache_read": "cacheReadInputTokens",
    "cache_write": "cacheCreationInputTokens",
    "cache_write_1h": "cacheCreationEphemeral1hInputTokens",
    "web_searches": "webSearchRequests",
    "usd": "costUSD",
}


def searches_of(row: Json, model: str, at: float | None = None) -> Iterator[Usage]:
    """From WebSearch's result. It makes a request of its own, whose tokens only a total shows."""
    result = row.get("toolUseResult") or row.get("tool_use_result")
    if isinstance(result, dict) and "durationSeconds" in result and result.get("searchCount"):
        searches = int(result["searchCount"])
        yield Usage(key=f"search:{row['uuid']}", model=model, web_searches=searches, at=at)


def figures_of(model_usage: Json) -> dict[str, float]:
    """One model's entry in the totals of a result or of a `cost-state` row."""
    return {ours: float(model_usage.get(theirs) or 0) for ours, theirs in _TOTALS.items()}


def quotas_of(info: Json) -> Iterator[Quota]:
    windows = dict(info.get("unifiedWindows") or {})
    if info.get("status") == "rejected" and info.get("resetsAt"):
        windows[info.get("rateLimitType")] = {"utilization": 1, "resetsAt": info["resetsAt"]}
    for name, window in windows.items():
        if name in ("five_hour", "seven_day"):
            yield Quota(
                window="five_hour" if name == "five_hour" else "weekly",
                percent=round(float(window["utilization"]) * 100, 2),
                resets_at=float(window["resetsAt"]),
            )


def parse_row(row: dict[str, Any], memo: dict[str, Any]) -> Iterator[Usage | Quota | Total]:
    at = time_of(row) if "timestamp" in row else None
    if row.get("type") == "assistant":
        yield from quotas_of(row.get("quotaLimits") or {})
        usages = [u for u in usages_of(row["message"], at) if u.tokens or u.web_searches]
        if usages:
            memo.update(model=usages[0].model, at=at)
        if row.get("forkedFrom") or row.get("requestSessionId") not in (None, row.get("sessionId")):
            memo["copied_until"] = at
        yield from usages
    elif row.get("type") == "user":
        yield from searches_of(row, memo.get("model", "unknown"), at)
    elif row.get("type") == "cost-state" and row["modelUsage"]:
        began = row["startTime"] / 1000
        yield Total(
            models={name: figures_of(entry) for name, entry in row["modelUsage"].items()},
            priced=not row.get("hasUnknownModelCost"),
            began=began,
            forked=began <= (memo.get("copied_until") or 0),
            at=memo.get("at"),  # the row has no time of its own
        )


TRANSCRIPT = TranscriptFormat(
    parse_row,
    needles=(b'"usage"', b'"searchCount"', b'"cost-state"'),
    fields=(
        *("type", "uuid", "timestamp", "isSidechain", "quotaLimits"),
        *("sessionId", "requestSessionId", "forkedFrom"),
        *("message.id", "message.model", "message.usage"),
        *("toolUseResult.searchCount", "toolUseResult.durationSeconds"),
        *("startTime", "modelUsage", "hasUnknownModelCost"),
    ),
    companions=("{stem}/subagents/**/*.jsonl",),
)


def find_transcripts(folder: Path, session: str) -> list[str]:
    if "\0" in session:
        return []
    return glob.glob(f"{glob.escape(str(folder))}/projects/*/{glob.escape(session)}.jsonl")


async def read_session(context: KitContext[Any], who: Conversation, path: str) -> None:
    """A session's transcript and those of its subagents, and then its total."""
    await context.transcripts.catch_up_all(who, path, TRANSCRIPT)
    await context.transcripts.settle(who, path)
