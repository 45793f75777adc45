"""What a run prints: how much of it is kept, and how it reaches the database."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import Callable

from daemon.base.errors import Refusal
from daemon.base.masking import mask
from daemon.execution.workers import SHORT_TEXT, Workers
from daemon.jobs.records import Records

KEPT_HEAD = 32 * 1024
KEPT_TAIL = 96 * 1024
SAVE_EVERY = 2.0


class Log:
    """The start and the end of a run's output. It is saved as it grows, so a crash keeps it."""

    def __init__(self, save: Callable[[str], object]) -> None:
        self._save = save
        self._saved_at = time.monotonic()
        self._head = b""
        self._tail = b""
        self._size = 0

    def add(self, chunk: bytes) -> None:
        room = KEPT_HEAD - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-KEPT_TAIL:]
        self._size += len(chunk)
        if time.monotonic() - self._saved_at > SAVE_EVERY:
            self._saved_at = time.monotonic()
            self._save(self.text())

    def text(self) -> str:
        left_out = self._size - len(self._head) - len(self._tail)
        if not left_out:
            return (self._head + self._tail).decode(errors="replace")
        # Drop the word on each side of the cut: half a secret would no longer be masked.
        head = b"".join(self._head.rsplit(maxsplit=1)[:1])
        tail = b"".join(self._tail.split(maxsplit=1)[-1:])
        gap = f"\n[… {left_out:,} bytes left out …]\n".encode()
        return (head + gap + tail).decode(errors="replace")


class LogSaver:
    """Masks and stores one run's log. A save that fails is dropped: the run matters more.

    A long log is masked in a worker, and so stored by a task. Each such task waits for the one
    before it, which keeps the saves in order and lets `finish` wait for them all.
    """

    def __init__(self, run: str, records: Records, workers: Workers) -> None:
        self._run = run
        self._records = records
        self._workers = workers
        self._latest: asyncio.Task[None] | None = None

    def save(self, text: str) -> None:
        if len(text) > SHORT_TEXT:
            self._latest = asyncio.create_task(self._save_long(text, after=self._latest))
            return
        with contextlib.suppress(sqlite3.Error):
            self._records.save_log(self._run, mask(text))

    async def finish(self) -> None:
        """Wait for the saves under way, even if cancelled. The worker's time-out bounds them."""
        while self._latest and not self._latest.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([self._latest])

    async def _save_long(self, text: str, after: asyncio.Task[None] | None) -> None:
        if after:
            await after
        with contextlib.suppress(sqlite3.Error, Refusal):
            self._records.save_log(self._run, await self._workers.masked(mask, text))
