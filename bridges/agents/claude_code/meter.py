"""Puts a headless turn's usage into the ledger as each reply is made."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bridges.agents.claude_code import usage
from bridges.agents.claude_code.settings import Settings
from bridges.agents.claude_code.usage import TRANSCRIPT
from bridges.model_apis.messages.usage import usages_of
from daemon.agents.fields import Json
from daemon.budget.model import Total
from daemon.plugin import Conversation, FiredHook, KitContext, Quota, Usage

# How long a call waits for the reply that made it to be counted. A hook must be answered in 10 s.
PATIENCE = 3.0
_LOOK_AGAIN = 0.03


class Meter:
    """The main agent's replies are counted from its output, and subagents' from transcripts.

    Both carry the message's id, so a reply that is seen in both counts once.
    """

    def __init__(self, context: KitContext[Settings]) -> None:
        self._context = context
        fields = (*TRANSCRIPT.fields, "message.content.type", "message.content.id")
        self._format = replace(TRANSCRIPT, parse=self._parse, fields=fields)
        self._keys: set[str] = set()  # of all that this turn has put into the ledger
        self._streaming: Json = {}  # the main agent's latest message
        self._reply_of_call: dict[str, str] = {}
        self._complete: set[str] = set()  # the replies whose final count is in the ledger
        self._reported: dict[str, dict[str, float]] = {}  # Claude Code's own totals, by model
        self._priced = True  # Claude Code knew the price of every model in them
        self._began = context.now()
        self._changed = asyncio.Condition()
        self.who: Conversation | None = None
        self._transcript = ""  # known once a hook of the gate has been heard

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
            case "user", _:
                model = self._streaming.get("model", "unknown")
                await self._keep(list(usage.searches_of(row, model)))
            case "system", _ if row.get("subtype") == "task_notification":
                await self._read_transcripts()
            case "rate_limit_event", _:
                for quota in usage.quotas_of(row["rate_limit_info"]):
                    self._context.budget.record_quota(self._context.name, quota)
            case "result", _:
                self._add_to_totals(row.get("model_usage_since_last_result", {}))

    async def hear(self, hook: FiredHook) -> None:
        """A call waits here until the reply that made it is in the ledger."""
        self._transcript = hook.transcript
        if hook.event != "PreToolUse":
            return
        call = hook.text("tool_use_id")

        def counted() -> bool:
            return self._reply_of_call.get(call) in self._complete

        give_up = asyncio.get_running_loop().time() + PATIENCE
        if hook.ref.actor:  # a subagent's replies reach only its transcript
            while not counted() and asyncio.get_running_loop().time() < give_up:
                await asyncio.sleep(_LOOK_AGAIN)
                await self._read_transcripts()
        else:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(give_up), self._changed:
                    await self._changed.wait_for(counted)

    async def _read_transcripts(self) -> None:
        if self.who and self._transcript:
            await self._context.transcripts.catch_up_all(self.who, self._transcript, self._format)

    async def close(self) -> None:
        """Also charge what only the result's totals show, such as compaction and summaries."""
        await self._read_transcripts()
        if self.who and self._reported:
            total = Total(models=self._reported, priced=self._priced)
            await self._context.budget.settle_replies(self.who, total, self._keys)
        if self.who and self._transcript:  # a turn that was cut short has a total only there
            await self._context.transcripts.settle(self.who, self._transcript)

    async def _record(self, message: Json, *, complete: bool) -> None:
        usages = list(usages_of(message))
        await self._keep(usages)
        if complete:
            self._complete.add(usages[0].key)
        async with self._changed:
            self._changed.notify_all()

    async def _keep(self, usages: list[Usage]) -> None:
        self._keys.update(each.key for each in usages)
        if self.who and usages:
            await self._context.budget.record(self.who, usages)

    def _add_to_totals(self, by_model: Json) -> None:
        for name, entry in by_model.items():
            self._priced &= entry.get("costBasis") != "unknown"
            sums = self._reported.setdefault(entry.get("canonicalModel", name), {})
            for kind, figure in usage.figures_of(entry).items():
                sums[kind] = sums.get(kind, 0) + figure

    def _note_calls(self, message: Json) -> None:
        for block in message["content"]:
            if block["type"] == "tool_use":
                self._reply_of_call[block["id"]] = message["id"]

    def _parse(self, row: dict[str, Any], memo: dict[str, Any]) -> Iterator[Usage | Quota | Total]:
        for item in usage.parse_row(row, memo):
            yield item
            if not isinstance(item, Usage):
                continue
            # Rows of an earlier turn may be read only now, and are no part of this turn's total.
            if (item.at or self._began) >= self._began:
                self._keys.add(item.key)
            if row.get("isSidechain") and row["type"] == "assistant":
                self._note_calls(row["message"])
                self._complete.add(item.key)
