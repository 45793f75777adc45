"""Reads usage out of growing JSONL files: each byte once, a piece at a time, off the event loop."""

import asyncio
import json
import os
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, BinaryIO

from daemon.budget.model import Quota, Usage
from daemon.budget.service import Budget
from daemon.clock import Clock
from daemon.conversations.model import Conversation
from daemon.log import logger
from daemon.store.database import Store

Memo = dict[str, Any]

PIECE = 2**20
ROWS = 100  # in one transaction, during which the event loop waits
LONGEST_LINE = 16 * 2**20  # a longer one holds a tool's output, not usage

log = logger("transcripts")


@dataclass(frozen=True)
class TranscriptFormat:
    """`parse` gets each row that contains one of `needles`, in a thread.

    Its second argument is a JSON object for what it must remember from row to row; that is stored
    with the position in the file. A row that it fails on is logged and skipped.
    """

    parse: Callable[[dict[str, Any], Memo], Iterable[Usage | Quota]]
    needles: tuple[bytes, ...]


@dataclass
class _Cursor:
    inode: int
    position: int
    memo: Memo


class Transcripts:
    def __init__(self, store: Store, budget: Budget, clock: Clock) -> None:
        self._store, self._budget, self._clock = store, budget, clock
        self._reading: dict[str, asyncio.Event] = {}

    async def catch_up(self, who: Conversation, path: str, form: TranscriptFormat) -> None:
        """Put what is new in the file into the ledger. Another host's paths are never opened."""
        if who.host or not os.path.isabs(path):
            return
        while busy := self._reading.get(path):
            await busy.wait()
        self._reading[path] = asyncio.Event()
        try:
            while await self._read_piece(who, path, form):
                pass
        finally:
            self._reading.pop(path).set()

    async def _read_piece(self, who: Conversation, path: str, form: TranscriptFormat) -> bool:
        try:
            found = os.stat(path)
        except (OSError, ValueError):
            return False
        row = self._store.one("SELECT * FROM transcripts WHERE path = ?", (path,))
        cursor = _Cursor(found.st_ino % 2**63, 0, {})
        if row and row["inode"] == cursor.inode and row["position"] <= found.st_size:
            cursor = _Cursor(row["inode"], row["position"], json.loads(row["memo"]))
        start = cursor.position
        if not stat.S_ISREG(found.st_mode) or start == found.st_size:
            return False
        items = await asyncio.to_thread(_parse_piece, path, cursor, form)
        if cursor.position == start:
            return False
        # The ledger first: after a crash in between, the piece is read again and counts once.
        await self._budget.record(who, [item for item in items if isinstance(item, Usage)])
        for quota in {item.window: item for item in items if isinstance(item, Quota)}.values():
            self._budget.record_quota(who.agent, quota)
        self._store.execute(
            "REPLACE INTO transcripts VALUES (?, ?, ?, ?, ?)",
            (path, cursor.inode, cursor.position, json.dumps(cursor.memo), self._clock()),
        )
        return True


def _parse_piece(path: str, cursor: _Cursor, form: TranscriptFormat) -> list[Usage | Quota]:
    items: list[Usage | Quota] = []
    end = cursor.position + PIECE
    try:
        with open(path, "rb") as file:
            file.seek(cursor.position)
            while cursor.position < end and len(items) < ROWS:
                if (line := _whole_line(file)) is None:
                    break
                cursor.position = file.tell()
                if any(needle in line for needle in form.needles):
                    try:
                        items += form.parse(json.loads(line), cursor.memo)
                    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
                        log.warning("a row was skipped", path=path, ends_at=cursor.position)
    except OSError as error:
        log.warning("a transcript cannot be read", path=path, cause=error.strerror)
    return items


def _whole_line(file: BinaryIO) -> bytes | None:
    """None at the end, also within a line that is still being written. Empty for a huge line."""
    line = part = file.readline(LONGEST_LINE)
    while part and not part.endswith(b"\n"):
        line, part = b"", file.readline(PIECE)
    return line if part else None
