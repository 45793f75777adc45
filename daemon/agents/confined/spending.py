"""Puts the cost of one request at the model's door into the ledger."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from daemon.agents.confined.model_api import Tally
from daemon.agents.confined.model_replies import Piece
from daemon.base.text import new_id
from daemon.budget.model import Usage

BYTES_PER_TOKEN = 4
STREAMED_BYTES_PER_TOKEN = 16  # most of an event is its frame
TOKENS_PER_SECOND = 50  # thinking is billed, and need not be sent
LONGEST_ESTIMATE = 32_000


def estimated(known: Usage, *, sent: int, received: int, streamed: bool, seconds: float) -> Usage:
    """For a reply with no final count. `known` is what it did say, and sizes are in bytes."""
    written = received // (STREAMED_BYTES_PER_TOKEN if streamed else BYTES_PER_TOKEN)
    thought = min(int(seconds * TOKENS_PER_SECOND), LONGEST_ESTIMATE)
    has_input = known.tokens > known.output
    return replace(
        known,
        input=known.input if has_input else max(sent // BYTES_PER_TOKEN, 1),
        output=max(known.output, written, thought),
    )


class Bill:
    """A request that the vendor has taken costs something, whatever becomes of its reply."""

    def __init__(
        self, tally: Tally, sent: int, record: Callable[[Sequence[Usage]], Awaitable[None]]
    ) -> None:
        self.waived = False  # the vendor never got it, or has refused it
        self.closed = asyncio.Event()
        self._tally = tally
        self._record = record
        self._name = f"door:{new_id(16)}"  # a server may give two replies the same id
        self._usages: dict[str, Usage] = {}
        self._began = time.monotonic()
        self._sent = sent
        self._received: list[bytes] = []

    def mentions(self, word: str) -> bool:
        return not word or word.encode(errors="replace") in b"".join(self._received)

    async def see(self, piece: Piece) -> None:
        self._received.append(piece.content)
        found: list[Usage] = []
        for event in piece.events:
            try:
                found += self._tally.see(event)
            except (LookupError, TypeError, ValueError, AttributeError):
                self._tally.complete = False
        if news := [usage for usage in found if self._usages.get(usage.key) != usage]:
            self._usages.update((usage.key, usage) for usage in news)
            await self._keep(news)

    async def close(self) -> None:
        if self.waived:
            return
        usages = list(self._usages.values())
        if not self._tally.complete:
            estimate = estimated(
                usages[0] if usages else Usage(key="estimate", model=self._tally.model),
                sent=self._sent,
                received=sum(map(len, self._received)),
                streamed=len(self._received) > 1,
                seconds=time.monotonic() - self._began,
            )
            usages.append(estimate)
        await self._keep(usages)

    async def _keep(self, usages: Sequence[Usage]) -> None:
        await self._record([replace(usage, key=f"{self._name}:{usage.key}") for usage in usages])
