"""Keeps the ledger up with the transcripts of the owner's own sessions, and holds up no hook."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from daemon.agents.context import KitContext
from daemon.base.tasks import wait_at_most
from daemon.budget.model import Quota
from daemon.budget.transcripts import TranscriptFormat
from daemon.conversations.model import Conversation

# Pauses in seconds. An agent may write its transcript a moment after the hook that tells of it.
SOON = 0.15
LATER = (1.0, 4.0)


def count_later(context: KitContext[Any], counting: Callable[[], Awaitable[None]]) -> None:
    """Count in the background. If the store fails, the next hook reads the same rows again."""

    async def count() -> None:
        # Rising, the error would restart the bridge and so open its gate.
        with contextlib.suppress(sqlite3.Error):
            await counting()

    context.spawn(count())


def reset_time(quotas: Iterable[Quota]) -> float | None:
    """When all the spent ones among these are usable again."""
    return max((quota.resets_at for quota in quotas if quota.percent >= 100), default=None)


def known_reset_time(context: KitContext[Any]) -> float | None:
    """The same for what the ledger knows of this agent's quotas."""
    return reset_time(quota for agent, quota in context.budget.quotas() if agent == context.name)


async def read_reset_time(
    context: KitContext[Any], who: Conversation, path: str, form: TranscriptFormat
) -> float | None:
    """The same for a quota that has only just been spent, and may not be in the transcript yet."""
    if who.host:
        return None
    for pause in (0, SOON, 4 * SOON):
        await asyncio.sleep(pause)
        await context.transcripts.catch_up(who, path, form)
        if resets_at := known_reset_time(context):
            return resets_at
    return None


class Follower:
    """For an agent that writes late: reads a transcript a few times after each hook, then rests."""

    def __init__(
        self, context: KitContext[Any], read: Callable[[Conversation, str], Awaitable[None]]
    ) -> None:
        self._context = context
        self._read = read
        self._heard: dict[str, asyncio.Event] = {}  # by path, while that is being followed

    def follow(self, who: Conversation, path: str) -> None:
        if who.host or not path.endswith(".jsonl") or "\0" in path:
            return
        if path in self._heard:
            self._heard[path].set()
        else:
            self._heard[path] = asyncio.Event()
            self._context.spawn(self._keep_reading(who, path))

    def make_up_for_downtime(self, find: Callable[[str], list[str]]) -> None:
        """A session may have ended while the daemon was down, and then sends no further hook.

        `find` gives the transcripts of a session. It may block.
        """
        self._context.spawn(self._follow_all(find))

    async def _follow_all(self, find: Callable[[str], list[str]]) -> None:
        for who in self._context.conversations.live():
            if who.agent == self._context.name and not (who.host or who.run):
                for path in await asyncio.to_thread(find, who.session):
                    self.follow(who, path)

    async def _keep_reading(self, who: Conversation, path: str) -> None:
        heard = self._heard[path]
        pauses = list(LATER)
        try:
            while True:
                await asyncio.sleep(SOON)
                if heard.is_set():
                    heard.clear()
                    pauses = list(LATER)
                await self._read(who, path)
                if pauses:
                    await wait_at_most(heard.wait(), pauses.pop(0))
                elif not heard.is_set():
                    return
        except sqlite3.Error as error:
            self._context.log.warning("usage waits for the next hook", cause=str(error))
        finally:
            del self._heard[path]
