"""Time. Inside nightdesk a moment is Unix seconds and a duration is seconds."""

import asyncio
import contextlib
from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], float]

# asyncio's timers stand still while the machine sleeps and ignore a changed clock, so a wait for
# a moment of wall time looks up again this often.
LONGEST_NAP = 5.0


def iso(moment: float) -> str:
    text = datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
    return text.removesuffix("+00:00") + "Z"


class Bell:
    """Wakes whoever waits on it now. Waiters check their condition again afterwards."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._waiters: set[asyncio.Future[None]] = set()

    def ring(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def wait(self, until: float | None = None) -> None:
        """Return at the next ring, or at `until` at the latest. It may return early."""
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.add(waiter)
        nap = None if until is None else min(max(until - self._clock(), 0), LONGEST_NAP)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(nap):
                    await waiter
        finally:
            self._waiters.discard(waiter)
