"""Puts a headless turn's usage into the ledger as each reply is made."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bridges.agents.claude_code.calls import Json
from bridges.agents.claude_code.report import Report
from bridges.agents.claude_code.settings import NAME
from bridges.agents.claude_code.usage import (
    TRANSCRIPT,
    parse_row,
    quotas_of,
    read_session,
    usage_of,
)
from daemon.plugin import Context, Conversation, Quota, Usage

# How long a call waits for the reply that made it to be counted. A hook must be answered in 10 s.
PATIENCE = 3.0
_LOOK_AGAIN = 0.03
_TOTALS = {
    "input": "inputTokens",
    "output": "outputTokens",
    "cache_read": "cacheReadInputTokens",
    "cache_write": "cacheCreationInputTokens",
}


class Meter:
    """The main agent's replies are counted from its output, and subagents' from transcripts.

    Both carry the message's id, so a reply that is seen in both counts once.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._format = replace(TRANSCRIPT, parse=self._parse)
        self._replies: dict[str, Usage] = {}
        self._streaming: Json = {}
        self._reply_of_call: dict[str, str] = {}
        self._complete: set[str] = set()
        self._reported: dict[str, Counter[str]] = {}
        self._last_result = ""
        self._changed = asyncio.Condition()
        self.who: Conversation | None = None
        self.session = self._transcript = ""  # known once a hook of the gate has been heard

    async def see(self, row: Json) -> None:
        match row.get("type"), row.get("event", {}).get("type"):
            case "stream_event", "message_start":
                self._streaming = row["event"]["message"]
                await self._record(self._streaming, complete=False)
            case "stream_event", "message_delta" if self._streaming:
                await self._record({**self._streaming, **row["event"]}, complete=True)
            case "assistant", _:
                self._note_calls(row["message"])
                await self._record(row["message"], complete=bool(row["message"]["stop_reason"]))
            case "system", _ if row.get("subtype") == "task_notification":
                await self.read_transcripts()
            case "rate_limit_event", _:
                for quota in quotas_of(row["rate_limit_info"]):
                    self._context.budget.record_quota(NAME, quota)
            case "result", _:
                self._last_result = row["uuid"]
                for name, totals in row.get("model_usage_since_last_result", {}).items():
                    counts = {ours: int(totals[theirs]) for ours, theirs in _TOTALS.items()}
                    model = totals.get("canonicalModel", name)
                    self._reported.setdefault(model, Counter()).update(counts)

    async def hear(self, report: Report) -> None:
        """A call waits here until the reply that made it is in the ledger."""
        self.session, self._transcript = report.speaker.session, report.text("transcript_path")
        if report.event != "PreToolUse" or report.line.polling:
            return
        call = report.text("tool_use_id")

        def counted() -> bool:
            return self._reply_of_call.get(call) in self._complete

        give_up = asyncio.get_running_loop().time() + PATIENCE
        if report.speaker.actor:
            while not counted() and asyncio.get_running_loop().time() < give_up:
                await asyncio.sleep(_LOOK_AGAIN)
                await self.read_transcripts()
        else:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(give_up), self._changed:
                    await self._changed.wait_for(counted)

    async def read_transcripts(self) -> None:
        if self.who and self._transcript:
            await read_session(self._context, self.who, self._transcript, self._format)

    async def close(self) -> None:
        """Also charge what only the result's totals show, such as compaction and summaries."""
        await self.read_transcripts()
        if self.who and self._reported:
            rest = remainder(self._last_result, self._reported, list(self._replies.values()))
            await self._context.budget.record(self.who, [rest])

    async def _record(self, message: Json, *, complete: bool) -> None:
        usage = usage_of(message)
        if self._keep(usage) and self.who:
            await self._context.budget.record(self.who, [usage])
        if complete:
            self._complete.add(usage.key)
        async with self._changed:
            self._changed.notify_all()

    def _keep(self, usage: Usage) -> bool:
        known = self._replies.get(usage.key, Usage(key=usage.key, model=usage.model))
        highest: dict[str, Any] = {c: max(getattr(known, c), getattr(usage, c)) for c in _TOTALS}
        self._replies[usage.key] = replace(known, **highest)
        return self._replies[usage.key] != known

    def _note_calls(self, message: Json) -> None:
        for block in message["content"]:
            if block["type"] == "tool_use":
                self._reply_of_call[block["id"]] = message["id"]

    def _parse(self, row: dict[str, Any], memo: dict[str, Any]) -> Iterator[Usage | Quota]:
        for item in parse_row(row, memo):
            yield item
            if isinstance(item, Usage) and row.get("isSidechain"):
                self._keep(item)
                self._note_calls(row["message"])
                self._complete.add(item.key)


def remainder(key: str, reported: dict[str, Counter[str]], replies: list[Usage]) -> Usage:
    """Taken over all models together, since a result need not name them as the replies do."""

    def unexplained(model: str) -> int:
        return reported[model].total() - sum(r.tokens for r in replies if r.model == model)

    total = sum(reported.values(), Counter())
    counts = {c: max(0, total[c] - sum(getattr(r, c) for r in replies)) for c in _TOTALS}
    return Usage(key=f"rest:{key}", model=max(reported, key=unexplained), at=None, **counts)
