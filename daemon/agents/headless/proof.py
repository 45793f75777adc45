"""Whether a turn's hooks are known to work. Agents skip hooks without a word, for many reasons."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection

PATIENCE = 180.0  # seconds for the first hook; an agent may start its MCP servers before it


class UngatedError(Exception):
    """The agent is at work, and its calls would not be judged."""


class Proof:
    """`events` are the hooks that prove the gate. If there are none, any hook does."""

    def __init__(self, events: Collection[str]) -> None:
        self.given = False
        self._events = events
        self._deadline: asyncio.Timeout | None = None

    def hook_fired(self, event: str) -> None:
        self.given |= not self._events or event in self._events
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(None)

    @contextlib.asynccontextmanager
    async def awaited(self) -> AsyncIterator[None]:
        """For an agent that works in silence. Raises UngatedError if no hook comes in time."""
        deadline = asyncio.timeout(PATIENCE)
        try:
            async with deadline as self._deadline:
                yield
        except TimeoutError:
            if deadline.expired():
                raise UngatedError from None
            raise
        finally:
            self._deadline = None
