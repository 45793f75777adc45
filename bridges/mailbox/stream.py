"""Server-sent events: a journal to resume from, and a backlog for each open stream."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, field

from aiohttp import web

from bridges.mailbox.addresses import Reader
from bridges.mailbox.model import Message
from daemon.base.clock import iso
from daemon.plugin import Context

KEEPALIVE = 15
LONGEST_BACKLOG = 8 * 2**20
JOURNAL_KEPT = 7 * 86400
PAGE = 500


@dataclass(frozen=True, kw_only=True)
class _JournalEntry:
    id: int
    timestamp: str
    sender: str
    recipient: str
    data: str  # JSON

    def frame(self) -> bytes:
        return f"id: {self.id}\ndata: {self.data}\n\n".encode()


@dataclass(eq=False)
class _Listener:
    """One open stream. It has a backlog of its own, so that a slow reader holds nobody up."""

    only: Reader | None  # None for a token that may see all mail
    hang_up: Callable[[], object]
    backlog: bytearray = field(default_factory=bytearray)
    filled: asyncio.Event = field(default_factory=asyncio.Event)

    def may_see(self, entry: _JournalEntry) -> bool:
        only = self.only
        return not only or entry.sender in only.names or entry.recipient in only.addresses

    def offer(self, frame: bytes) -> None:
        if len(self.backlog) > LONGEST_BACKLOG:
            self.hang_up()
        else:
            self.backlog += frame
            self.filled.set()

    async def next(self) -> bytes:
        try:
            async with asyncio.timeout(KEEPALIVE):
                await self.filled.wait()
        except TimeoutError:
            return b": keepalive\n\n"
        frames = bytes(self.backlog)
        self.backlog.clear()
        self.filled.clear()
        return frames


class Stream:
    """Tells every open `GET /mailbox/events` of each message and receipt, once it is stored."""

    def __init__(self, context: Context) -> None:
        self._store = context.store
        self._now = context.now
        self._listeners: set[_Listener] = set()

    def publish(self, kind: str, message: Message) -> None:
        """Call this in the transaction that makes the change."""
        timestamp = message.timestamp if kind == "message.sent" else iso(self._now())
        payload = {
            "type": kind,
            "messageId": message.id,
            "from": message.sender,
            "to": message.recipient,
        }
        if message.audience:
            payload["audience"] = message.audience
        payload["timestamp"] = timestamp
        [row] = self._store.execute(
            "INSERT INTO mailbox_journal VALUES (NULL, ?, ?, ?, ?) RETURNING *",
            (timestamp, message.sender, message.recipient, json.dumps(payload)),
        ).fetchall()
        entry = _JournalEntry(**row)
        self._store.after_commit(lambda: self._fan_out(entry))

    def _fan_out(self, entry: _JournalEntry) -> None:
        frame = entry.frame()
        for listener in self._listeners:
            if listener.may_see(entry):
                listener.offer(frame)

    async def serve(
        self, request: web.BaseRequest, only: Reader | None, last_id: int | None, after: str
    ) -> web.StreamResponse:
        """Send what came since `last_id` and `after`, then what comes, until the client leaves."""
        transport = request.transport
        if transport is None:
            raise ConnectionResetError
        # With no await between these three, each event is either replayed or in the backlog.
        newest = self._store.value("SELECT max(id) FROM mailbox_journal") or 0
        listener = _Listener(only, transport.abort)
        self._listeners.add(listener)
        try:
            headers = {"Content-Type": "text/event-stream", "Cache-Control": "no-store"}
            response = web.StreamResponse(headers=headers | {"X-Accel-Buffering": "no"})
            await response.prepare(request)
            await response.write(b": connected\n\n")
            cursor = newest if last_id is None else min(last_id, newest)
            while page := await self._page(cursor, newest, after):
                frames = [entry.frame() for entry in page if listener.may_see(entry)]
                await response.write(b"".join(frames))
                cursor = page[-1].id
            while True:
                await response.write(await listener.next())
        finally:
            self._listeners.remove(listener)
            transport.abort()  # closing would first wait for a stuck reader

    async def _page(self, cursor: int, newest: int, after: str) -> list[_JournalEntry]:
        # The plus keeps SQLite from the index on time, which would make it sort.
        rows = await self._store.read(
            "SELECT * FROM mailbox_journal WHERE id > ? AND id <= ? AND +timestamp > ? "
            "ORDER BY id LIMIT ?",
            (cursor, newest, after, PAGE),
        )
        return [_JournalEntry(**row) for row in rows]

    async def sweep(self) -> None:
        old = "SELECT id FROM mailbox_journal WHERE timestamp < ? LIMIT ?"
        values = (iso(self._now() - JOURNAL_KEPT), PAGE)
        while self._store.execute(
            f"DELETE FROM mailbox_journal WHERE id IN ({old})", values
        ).rowcount:
            await asyncio.sleep(0)
