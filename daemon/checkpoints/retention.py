"""Bounds the archives by age and by size. The last day is never given up."""

import asyncio
import contextlib
from dataclasses import dataclass

from daemon.base.clock import Clock
from daemon.base.errors import Refusal
from daemon.base.home import Home
from daemon.base.tasks import wait_at_most
from daemon.checkpoints.archive import orders
from daemon.checkpoints.model import MICROSECONDS
from daemon.checkpoints.scanner import NEARLY_FULL, Scanner
from daemon.config.model import Live

ALWAYS_KEPT = 86400.0
SWEEP_EVERY = 6 * 3600.0
LEAST_PAUSE = 60.0


@dataclass(kw_only=True)
class Retention:
    home: Home
    scanner: Scanner
    live: Live
    clock: Clock

    async def keep_sweeping(self) -> None:
        await wait_at_most(self.scanner.short_of_room.wait(), LEAST_PAUSE)
        while True:
            self.scanner.short_of_room.clear()
            await self.sweep()
            await asyncio.sleep(LEAST_PAUSE)
            await wait_at_most(self.scanner.short_of_room.wait(), SWEEP_EVERY)

    async def sweep(self) -> None:
        """While they take too much room, the age that is kept is halved."""
        if not self.scanner.records.checkouts():
            return
        settings = self.live.core.checkpoints
        age = settings.keep
        while True:
            for checkout in self.scanner.records.checkouts():
                await self._keep_only(checkout, age)
            size = await self.scanner.order(orders.size_of_all, str(self.home.checkpoints))
            if age <= ALWAYS_KEPT or size <= NEARLY_FULL * settings.max_size:
                return
            age = max(age / 2, ALWAYS_KEPT)

    async def _keep_only(self, checkout: str, age: float) -> None:
        scanner = self.scanner
        oldest = int((self.clock() - age) * MICROSECONDS)
        async with scanner.lock(checkout):
            # A turn is kept whole or not at all.
            oldest = scanner.spans.start_of_those_open_at(checkout, oldest)
            if scanner.records.last_scan(checkout) < oldest:
                await scanner.order(orders.remove, scanner.place(checkout))
                scanner.records.forget(checkout)
                return
            with contextlib.suppress(Refusal):  # its next scan tells the owner what is wrong
                await scanner.order(orders.forget_before, scanner.place(checkout), oldest)
                scanner.records.forget_before(checkout, oldest)
