"""Ends a turn that the owner has broken off at the terminal, for agents with no hook for that.

Until it is ended, the call that was running counts as open, and an undo is refused.
"""

import asyncio
import contextlib
import os
import sqlite3
from collections.abc import Callable
from typing import Any

from daemon.agents.context import KitContext
from daemon.agents.hooks.fired_hook import FiredHook
from daemon.base.errors import NotFound
from daemon.conversations.model import Conversation

LOOK_EVERY = 1.0
LONGEST_SILENCE = 3600.0  # a killed agent's turn never ends, and must not be watched for ever


class Interrupts:
    """Watches the transcript of each turn that is open, and reads it whenever it comes to rest.

    `was_interrupted` is given the transcript's path and the time at which the turn began, and says
    whether an interrupt of that turn is the last thing that happened. It may block.
    """

    def __init__(
        self, context: KitContext[Any], was_interrupted: Callable[[str, float], bool]
    ) -> None:
        self._context = context
        self._was_interrupted = was_interrupted
        self._latest: dict[str, FiredHook] = {}  # by conversation, while it is watched

    def watch(self, who: Conversation, hook: FiredHook) -> None:
        if who.turn_started is None or hook.ref.actor or not hook.transcript:
            return
        if who.id not in self._latest:
            self._context.spawn(self._watch(who.id))
        self._latest[who.id] = hook

    async def _watch(self, conversation: str) -> None:
        size_before = size_read = None
        try:
            while True:
                await asyncio.sleep(LOOK_EVERY)
                who = self._context.conversations.get(conversation)
                if who.turn_started is None or self._context.now() - who.seen > LONGEST_SILENCE:
                    return
                size = _size(self._latest[conversation].transcript)
                if size == size_before and size != size_read:
                    size_read = size
                    await self._end_if_interrupted(who, who.turn_started)
                size_before = size
        except (sqlite3.Error, NotFound) as error:
            self._context.log.warning("an interrupt may go unseen", cause=str(error))
        finally:
            del self._latest[conversation]

    async def _end_if_interrupted(self, who: Conversation, began: float) -> None:
        hook = self._latest[who.id]
        if not await asyncio.to_thread(self._was_interrupted, hook.transcript, began):
            return
        # The next prompt may have come while the file was being read.
        if self._context.conversations.get(who.id).turn_started == began:
            self._context.reports.turn_ended(hook.ref, failure="interrupted")


def _size(path: str) -> int | None:
    with contextlib.suppress(OSError, ValueError):
        return os.path.getsize(path)
    return None
