"""What the hooks of a daemon-started turn share with the runner that drives it."""

import asyncio

from daemon.plugin import Call, Ruling, excerpt

# How long a reply that is on its way is waited for, so that it is counted.
BEFORE_RULING = 5.0
BEFORE_STOPPING = 1.0


class Turn:
    def __init__(self) -> None:
        self.gated = False  # one of the run's own hooks has reached the daemon
        self.denied: list[str] = []
        self.transcripts: set[str] = set()
        self.halted: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.stopping = False
        self._in_flight: dict[str, asyncio.Future[None]] = {}  # a model request, by actor
        self._over = asyncio.Event()

    async def request_begins(self, actor: str) -> None:
        """This hook cannot refuse a model request, but it can hold one until Codex is ended."""
        self.gated = True
        if self.stopping:
            await self._over.wait()
        else:
            self._in_flight.setdefault(actor, asyncio.get_running_loop().create_future())

    def request_ended(self, actor: str, transcript: str) -> None:
        self.transcripts.add(transcript)
        if request := self._in_flight.pop(actor, None):
            request.set_result(None)

    async def reply_counted(self, actor: str) -> None:
        """Codex starts a reply's calls before it reports that reply's tokens."""
        if request := self._in_flight.get(actor):
            await asyncio.wait([request], timeout=BEFORE_RULING)

    def call_denied(self, call: Call, ruling: Ruling) -> None:
        self.denied.append(excerpt(call.summary, 200))
        if ruling.halt and not self.halted.done():
            self.stopping = True
            self.halted.set_result(ruling.reason)

    async def stop(self) -> None:
        self.stopping = True
        if self._in_flight:
            await asyncio.wait(self._in_flight.values(), timeout=BEFORE_STOPPING)

    def close(self) -> None:
        self._over.set()
