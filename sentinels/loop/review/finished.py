"""Keeps what is said of finished runs true, as branches move."""

import asyncio

from daemon.plugin import Context
from sentinels.loop.journal import Journal
from sentinels.loop.landing import by_hand
from sentinels.loop.model import Run
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings

REFRESH_EVERY = 60.0


class Finished:
    def __init__(self, context: Context[Settings], records: Records, journal: Journal) -> None:
        self._context = context
        self._records = records
        self._journal = journal
        self._one_at_a_time = asyncio.Lock()

    def open(self) -> None:
        self._context.every(REFRESH_EVERY, self.refresh)

    async def examine(self, run: Run) -> None:
        """Store the warnings of a run that is about to end."""

    async def refresh(self) -> None:
        """Look at the branches again. It is quick where none has moved."""
        async with self._one_at_a_time:
            await by_hand.notice(self._context, self._records, self._journal)
