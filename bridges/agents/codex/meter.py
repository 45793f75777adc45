"""Follows a conversation's spending, and notices a turn that fails: Codex has no hook for that."""

import asyncio
import contextlib
import sqlite3
from dataclasses import dataclass

from bridges.agents.codex import failures, transcript, usage
from bridges.agents.codex.calls import Payload, text
from bridges.agents.codex.settings import AGENT
from daemon.plugin import Context, Conversation, SessionRef

LOOKS = (0.2, 1.0, 5.0)  # pauses; Codex writes the end of a turn just after the request's hook
TURNS_KEPT = 256


@dataclass(frozen=True)
class _Suspect:
    """A turn whose latest model request failed. Codex may yet retry it."""

    speaker: SessionRef
    path: str
    turn_id: str
    turn: int


class Meter:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._suspects: dict[str, _Suspect] = {}  # by conversation
        self._terms: dict[tuple[str, str], dict[str, str]] = {}  # by transcript and turn

    async def record(self, who: Conversation, path: str, request: Payload) -> None:
        terms = await self._terms_of_turn(path, text(request, "turn_id"))
        await self._context.budget.record(
            who, usage.reply_usage(request, request.get("token_usage"), terms)
        )

    async def _terms_of_turn(self, path: str, turn: str) -> dict[str, str]:
        terms = self._terms.get((path, turn))
        if not terms:
            terms = usage.terms_of(await asyncio.to_thread(transcript.settings, path))
            if len(self._terms) >= TURNS_KEPT:
                self._terms.clear()
            self._terms[path, turn] = terms
        return terms

    def note(self, who: Conversation, path: str, request: Payload | None = None) -> None:
        """Count in the background. The transcript adds quota, and replies that no hook brought."""

        async def count() -> None:
            with contextlib.suppress(sqlite3.Error):  # the next hook reads the same rows again
                if request:
                    await self.record(who, path, request)
                await self._context.transcripts.catch_up(who, path, usage.TRANSCRIPT)

        self._context.spawn(count())

    def watch_failure(
        self, speaker: SessionRef, who: Conversation, path: str, turn_id: str
    ) -> None:
        suspect = self._suspects[who.id] = _Suspect(speaker, path, turn_id, who.turn)

        async def look() -> None:
            for pause in LOOKS:
                await asyncio.sleep(pause)
                with contextlib.suppress(sqlite3.Error):
                    await self.settle_failure(who)
            if self._suspects.get(who.id) is suspect:
                del self._suspects[who.id]

        self._context.spawn(look())

    async def settle_failure(self, who: Conversation) -> None:
        """End the conversation's turn if its transcript says by now that it has failed."""
        if (suspect := self._suspects.get(who.id)) is None:
            return
        context = self._context
        error = await asyncio.to_thread(transcript.turn_error, suspect.path, suspect.turn_id)
        if error is None:
            return
        await context.transcripts.catch_up(who, suspect.path, usage.TRANSCRIPT)
        now = context.conversations.get(who.id)
        if now.turn != suspect.turn or now.turn_started is None:
            return
        failure = failures.classify(error.get("codex_error_info"))
        readings = [quota for agent, quota in context.budget.quotas() if agent == AGENT]
        context.reports.turn_ended(
            suspect.speaker,
            text(error, "message"),
            failure="error" if failure == "transient" else failure,
            resets_at=usage.reset_time(readings) if failure == "rate-limit" else None,
        )
