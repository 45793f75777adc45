"""What the hooks of a daemon-started turn share with the runner that drives it."""

import asyncio
import contextlib

from daemon.plugin import Call, Ruling, excerpt

LAST_REPLY = 1.0  # how long a stop waits for a reply that is on its way, so that it is counted


class Turn:
    def __init__(self) -> None:
        self.gated = False  # one of the run's own hooks has reached the daemon
        self.denied: list[str] = []
        self.transcripts: set[str] = set()
        self.halted: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._stopping = False
        self._in_flight: set[str] = set()
        self._quiet, self._over = asyncio.Event(), asyncio.Event()
        self._quiet.set()

    async def request_begins(self, request: str) -> None:
        """This hook cannot refuse a model request, but it can hold one until Codex is ended."""
        self.gated = True
        if self._stopping:
            await self._over.wait()
        else:
            self._in_flight.add(request)
            self._quiet.clear()

    def request_ended(self, request: str, transcript: str) -> None:
        self.transcripts.add(transcript)
        self._in_flight.discard(request)
        if not self._in_flight:
            self._quiet.set()

    def call_denied(self, call: Call, ruling: Ruling) -> None:
        self.denied.append(excerpt(call.summary, 200))
        if ruling.halt and not self.halted.done():
            self._stopping = True
            self.halted.set_result(ruling.reason)

    async def stop(self) -> None:
        self._stopping = True
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._quiet.wait(), LAST_REPLY)

    def close(self) -> None:
        self._over.set()
