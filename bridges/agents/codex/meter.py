"""What follows from the hook after each model request: its tokens, and perhaps a failed turn."""

import asyncio
import contextlib
import sqlite3

from bridges.agents.codex import outcome, transcript, usage
from bridges.agents.codex.settings import Settings
from bridges.model_apis.responses.usage import reply_usage
from daemon.agents.fields import text
from daemon.agents.headless.turn import reported_failure
from daemon.agents.hooks.recent import Recent
from daemon.agents.usage import count_later, known_reset_time
from daemon.plugin import Conversation, FiredHook, KitContext

LOOKS = (0.2, 1.0, 5.0)  # pauses; Codex writes the end of a turn just after the request's hook


class Meter:
    """Counts a reply from its hook. What sets its price is looked up once a turn."""

    def __init__(self, context: KitContext[Settings]) -> None:
        self._context = context
        self._terms: Recent[dict[str, str]] = Recent(dict)  # by transcript and turn

    async def record(self, who: Conversation, hook: FiredHook) -> None:
        turn = (hook.transcript, hook.text("turn_id"))
        if not self._terms[turn]:
            settings = await asyncio.to_thread(transcript.settings, hook.transcript)
            self._terms[turn] = usage.terms_of(settings)
        spent = reply_usage(hook.payload, hook.payload.get("token_usage"), self._terms[turn])
        await self._context.budget.record(who, spent)

    def record_later(self, hook: FiredHook) -> None:
        who = hook.conversation()

        async def count() -> None:
            await self.record(who, hook)
            # The transcript adds the quota, and replies that no hook has brought.
            await self._context.transcripts.catch_up(who, hook.transcript, usage.TRANSCRIPT)

        count_later(self._context, count)


class FailureWatch:
    """Notices that a turn has failed, for which Codex has no hook.

    A failed model request is only a hint, since Codex may try it again. The transcript decides.
    """

    def __init__(self, context: KitContext[Settings]) -> None:
        self._context = context
        # By conversation: the hook of the failed request, and the number of its turn.
        self._suspects: dict[str, tuple[FiredHook, int]] = {}

    def suspect(self, hook: FiredHook) -> None:
        who = hook.conversation()
        suspect = (hook, who.turn)
        self._suspects[who.id] = suspect

        async def look() -> None:
            for pause in LOOKS:
                await asyncio.sleep(pause)
                with contextlib.suppress(sqlite3.Error):
                    await self.settle(who)
            if self._suspects.get(who.id) is suspect:
                del self._suspects[who.id]

        self._context.spawn(look())

    async def settle(self, who: Conversation) -> None:
        """End the conversation's turn if its transcript says by now that it has failed."""
        if who.id not in self._suspects:
            return
        hook, turn = self._suspects[who.id]
        error = await asyncio.to_thread(transcript.error, hook.transcript, hook.text("turn_id"))
        if error is None:
            return
        await self._context.transcripts.catch_up(who, hook.transcript, usage.TRANSCRIPT)
        now = self._context.conversations.get(who.id)
        if now.turn != turn or now.turn_started is None:
            return
        failure = reported_failure(outcome.classify(error.get("codex_error_info")))
        resets_at = known_reset_time(self._context) if failure == "rate-limit" else None
        hook.turn_ended(text(error, "message"), failure=failure, resets_at=resets_at)
