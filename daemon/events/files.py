"""The JSONL files. Each follows the event table by sequence number."""

import asyncio
import json
import mmap
import os
from collections.abc import Callable
from io import BufferedWriter
from pathlib import Path

from daemon.config.model import Live, LogSettings
from daemon.events.log import Events
from daemon.events.model import Event
from daemon.store.database import Store

GATHER = 0.1  # events are written in groups, this long after the first
_BATCH = 200


def last_seq(path: Path) -> int | None:
    """The number on the file's last line. A line that a crash cut short is removed first."""
    if not path.exists() or not path.stat().st_size:
        return None
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0) as content:
            end = content.rfind(b"\n") + 1
            line = content[content.rfind(b"\n", 0, max(end - 1, 0)) + 1 : end]
        file.truncate(end)
    try:
        return int(json.loads(line)["seq"])
    except (ValueError, KeyError, TypeError):
        return None


class LogFile:
    """One JSONL file, with the events that meet the SQL condition `where`.

    The file's own last line says how far it has got, so a crash neither loses nor repeats an
    event. The position is also noted in the database, for when the file has gone.
    """

    def __init__(self, path: Path, store: Store, *, where: str) -> None:
        self._path = path
        self._where = where
        self._store = store
        self._position_key = f"written:{path.name}"
        self._position: int | None = None  # the last event dealt with; None if that is not known

    def write_some(self, newest: int, settings: LogSettings) -> bool:
        """Append one batch. True if there is more."""
        position = self._resume(newest, settings) if self._position is None else self._position
        rows = self._store.all(
            f"SELECT * FROM events WHERE seq > ? AND {self._where} ORDER BY seq LIMIT {_BATCH}",
            (position,),
        )
        if rows:
            self._position = None  # should the write fail, the file says how far it got
            self._append([json.dumps(Event.from_row(row).wire()) + "\n" for row in rows], settings)
        more = len(rows) == _BATCH
        self._position = rows[-1]["seq"] if more else newest
        if rows:
            self._store.put(self._position_key, self._position)
        return more

    def _resume(self, newest: int, settings: LogSettings) -> int:
        """The event after which to go on."""
        noted = int(self._store.get(self._position_key) or 0)
        written = last_seq(self._path)
        if written is None:  # just rotated, or removed from outside
            rotated = last_seq(self._older(1)) or 0
            written = max(noted, rotated if rotated <= newest else 0)
        elif written > newest:  # the database was replaced by an older copy
            self._rotate(settings.keep)
            written = noted
        self._open().close()  # so that it can be followed before it has a line
        return written

    def _append(self, lines: list[str], settings: LogSettings) -> None:
        file = self._open()
        try:
            size = file.tell()
            for line in lines:
                if size and size + len(line) > settings.max_size:
                    file.close()
                    self._rotate(settings.keep)
                    file = self._open()
                    size = 0
                size += file.write(line.encode())
        finally:
            file.close()

    def _open(self) -> BufferedWriter:
        # Opened for each batch, so a file that was removed or rotated from outside comes back.
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        return open(self._path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600))

    def _older(self, age: int) -> Path:
        return self._path.with_name(f"{self._path.name}.{age}")

    def _rotate(self, keep: int) -> None:
        ages = (path.suffix[1:] for path in self._path.parent.glob(f"{self._path.name}.*"))
        for age in sorted(map(int, filter(str.isdecimal, ages)), reverse=True):
            if age >= keep:
                self._older(age).unlink()
            else:
                self._older(age).rename(self._older(age + 1))
        self._path.rename(self._older(1))


class LogFiles:
    """Writes audit.jsonl and sentinel-events.jsonl, a moment behind the database."""

    def __init__(self, folder: Path, store: Store, events: Events, live: Live) -> None:
        self._events = events
        self._live = live
        self._files = (
            LogFile(folder / "audit.jsonl", store, where="TRUE"),
            LogFile(folder / "sentinel-events.jsonl", store, where="sentinel"),
        )
        self._behind = asyncio.Event()
        events.subscribe(lambda _: self._behind.set())

    async def follow(self, on_written: Callable[[], object]) -> None:
        while True:
            self._behind.clear()
            await self.flush()
            on_written()
            await self._behind.wait()
            await asyncio.sleep(GATHER)

    async def flush(self) -> None:
        for file in self._files:
            while file.write_some(self._events.last_seq(), self._live.core.logs):
                await asyncio.sleep(0)
