"""Reads usage out of growing JSONL files: each byte once, a piece at a time, off the event loop."""

import asyncio
import contextlib
import json
import os
import stat
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from daemon import usage_client
from daemon.base.clock import Clock
from daemon.base.log import logger
from daemon.budget.model import AMOUNTS, Quota, Total, Usage
from daemon.budget.service import Budget
from daemon.conversations.model import Conversation
from daemon.execution.workers import Workers, WorkFailed
from daemon.store.database import Store
from daemon.usage_client import PIECE, ROWS, whole_line

Memo = dict[str, Any]
Item = Usage | Quota | Total

LONG_LINE = 512 * 1024  # parsing holds the interpreter's lock, so a longer one goes to a worker
PATIENCE = 30.0
MOST = 2**40  # of anything in one reply or total
_UNSETTLED = "unsettled totals"  # a key of the memo
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)

log = logger("transcripts")


@dataclass(frozen=True)
class TranscriptFormat:
    """How to find usage in one agent's transcripts.

    `parse` gets each row that contains one of `needles`, in a thread. Its second argument is a JSON
    object for what it must remember from row to row; that is stored with the position in the file.
    A row that it fails on is logged and skipped.

    `fields` are the dotted paths that it reads. Of a long row, and of one from another machine, it
    gets only those. `companions` are glob patterns for the files of subagents, from the
    transcript's folder; they may contain `{stem}`, its name without `.jsonl`, and `{session}`.
    """

    parse: Callable[[dict[str, Any], Memo], Iterable[Item]]
    needles: tuple[bytes, ...]
    fields: tuple[str, ...] = ()
    companions: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Piece:
    """The rows between two positions in a file that the daemon cannot read itself."""

    path: str
    inode: int
    size: int
    start: int = 0
    end: int = 0
    rows: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class _Cursor:
    """How far a file has been read."""

    inode: int
    position: int
    memo: Memo


def reported_name(reporter: str, path: str) -> str:
    """The name of a file on another machine, since two machines can have the same path."""
    return f"{reporter}:{path}"


class Transcripts:
    """Feeds the budget from agents' transcripts, and keeps the position reached in each.

    A file on this machine is read here, by `catch_up`. One on another machine comes in pieces,
    through `receive`.
    """

    def __init__(self, store: Store, budget: Budget, workers: Workers, clock: Clock) -> None:
        self._store = store
        self._budget = budget
        self._workers = workers
        self._clock = clock
        self._reading: dict[str, asyncio.Event] = {}

    async def catch_up(self, conversation: Conversation, path: str, form: TranscriptFormat) -> None:
        """Put what is new in the file into the ledger. Another host's paths are never opened."""
        if not conversation.host and os.path.isabs(path):
            async with self._alone_with(path):
                while await self._read_piece(conversation, path, form):
                    pass

    async def catch_up_all(
        self, conversation: Conversation, path: str, form: TranscriptFormat
    ) -> None:
        """The same for the file and then its companions."""
        if conversation.host or not os.path.isabs(path) or "\0" in path + conversation.session:
            return
        await self.catch_up(conversation, path, form)
        companions = await asyncio.to_thread(
            usage_client.companions, path, conversation.session, form.companions
        )
        for file in companions:
            await self.catch_up(conversation, file, form)

    async def receive(
        self, conversation: Conversation, name: str, piece: Piece, form: TranscriptFormat
    ) -> int:
        """Take the piece if it is the next one. Gives the position that is wanted now."""
        async with self._alone_with(name):
            cursor = self._cursor(name, piece.inode, piece.size)
            if cursor.position == piece.start < piece.end:
                items = await asyncio.to_thread(_parse_rows, name, piece.rows, cursor.memo, form)
                cursor.position = piece.end
                await self._take(conversation, name, cursor, items)
            return cursor.position

    async def settle(self, conversation: Conversation, name: str) -> None:
        """Compare the totals that were found in a file with the ledger.

        Call it once all else that they cover is in the ledger, or that would count twice.
        """
        async with self._alone_with(name):
            memo = self.memo(name)
            if totals := memo.pop(_UNSETTLED, None):
                await self._budget.settle_conversation(
                    conversation, [Total(**total) for total in totals]
                )
                sql = "UPDATE transcripts SET memo = ? WHERE path = ?"
                self._store.execute(sql, (json.dumps(memo), name))

    def memo(self, name: str) -> Memo:
        """What `parse` remembers at the position that has been reached in a file."""
        stored = self._store.value("SELECT memo FROM transcripts WHERE path = ?", (name,))
        return dict(json.loads(stored or "{}"))

    def has_reported(self, reporter: str) -> bool:
        first = reported_name(reporter, "")
        last = reported_name(reporter, "\U0010ffff")
        sql = "SELECT 1 FROM transcripts WHERE path BETWEEN ? AND ? LIMIT 1"
        return bool(self._store.value(sql, (first, last)))

    @contextlib.asynccontextmanager
    async def _alone_with(self, name: str) -> AsyncIterator[None]:
        while busy := self._reading.get(name):
            await busy.wait()
        self._reading[name] = asyncio.Event()
        try:
            yield
        finally:
            self._reading.pop(name).set()

    def _cursor(self, name: str, inode: int, size: int) -> _Cursor:
        """A file that was replaced or cut is read from its start."""
        row = self._store.one("SELECT * FROM transcripts WHERE path = ?", (name,))
        if row and row["inode"] == inode and row["position"] <= size:
            return _Cursor(inode, row["position"], json.loads(row["memo"]))
        return _Cursor(inode, 0, {})

    async def _read_piece(
        self, conversation: Conversation, path: str, form: TranscriptFormat
    ) -> bool:
        """False if there was nothing new."""
        try:
            found = os.stat(path)
        except (OSError, ValueError):
            return False
        inode = found.st_ino % 2**63  # SQLite's integers are signed
        cursor = self._cursor(path, inode, found.st_size)
        start = cursor.position
        if not stat.S_ISREG(found.st_mode) or start == found.st_size:
            return False
        items, at_long_line = await asyncio.to_thread(_parse_piece, path, cursor, form)
        if at_long_line:
            items += await self._read_in_worker(path, cursor, form)
        if cursor.position == start:
            return False
        await self._take(conversation, path, cursor, items)
        return True

    async def _read_in_worker(
        self, path: str, cursor: _Cursor, form: TranscriptFormat
    ) -> list[Item]:
        order = (path, cursor.position, form.needles, form.fields)
        try:
            rows, cursor.position = await self._workers.run(
                usage_client.read_piece, *order, patience=PATIENCE
            )
        except WorkFailed as failure:
            log.warning("usage waits for the next hook", path=path, cause=str(failure))
            return []
        return await asyncio.to_thread(_parse_rows, path, rows, cursor.memo, form)

    async def _take(
        self, conversation: Conversation, name: str, cursor: _Cursor, items: list[Item]
    ) -> None:
        # The ledger first: after a crash in between, the piece is read again and counts once.
        await self._budget.record(conversation, [item for item in items if isinstance(item, Usage)])
        latest_quotas = {item.window: item for item in items if isinstance(item, Quota)}
        for quota in latest_quotas.values():
            self._budget.record_quota(conversation.agent, quota)
        if totals := [asdict(item) for item in items if isinstance(item, Total)]:
            # They wait in the memo for `settle`. Of each counter, only the latest matters.
            earlier = cursor.memo.get(_UNSETTLED, ())
            latest = {total["began"]: total for total in (*earlier, *totals)}
            cursor.memo[_UNSETTLED] = list(latest.values())
        self._store.execute(
            "REPLACE INTO transcripts VALUES (?, ?, ?, ?, ?)",
            (name, cursor.inode, cursor.position, json.dumps(cursor.memo), self._clock()),
        )


def _parse_piece(path: str, cursor: _Cursor, form: TranscriptFormat) -> tuple[list[Item], bool]:
    """The items, and whether it stopped before a line that is too long to be parsed here."""
    items: list[Item] = []
    end = cursor.position + PIECE
    try:
        with open(path, "rb") as file:
            file.seek(cursor.position)
            while cursor.position < end and len(items) < ROWS:
                if (line := whole_line(file)) is None:
                    break
                if len(line) > LONG_LINE and form.fields:
                    return items, True
                cursor.position = file.tell()
                if any(needle in line for needle in form.needles):
                    with _skipping_bad_row(path):
                        items += map(_checked, form.parse(json.loads(line), cursor.memo))
    except OSError as error:
        log.warning("a transcript cannot be read", path=path, cause=error.strerror)
    return items, False


def _parse_rows(
    path: str, rows: list[dict[str, Any]], memo: Memo, form: TranscriptFormat
) -> list[Item]:
    items: list[Item] = []
    for row in rows:
        with _skipping_bad_row(path):
            items += map(_checked, form.parse(row, memo))
    return items


@contextlib.contextmanager
def _skipping_bad_row(path: str) -> Iterator[None]:
    try:
        yield
    except _MALFORMED:
        log.warning("a row was skipped", path=path)


def _checked(item: Item) -> Item:
    """A figure that cannot be stored would hold up every later row of its file."""
    figures: list[float]
    if isinstance(item, Usage):
        figures = [item.at or 0, *(getattr(item, name) for name in AMOUNTS)]
    elif isinstance(item, Total):
        figures = [item.began, *(n for model in item.models.values() for n in model.values())]
    else:
        figures = [item.percent, item.resets_at]
    if not all(0 <= figure < MOST for figure in figures):
        raise ValueError("a figure is out of range")
    return item
