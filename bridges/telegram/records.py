"""What the bridge remembers. Telegram cannot be asked for a chat's messages or topics."""

import asyncio
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from bridges.telegram.settings import Settings
from daemon.plugin import Context

T = TypeVar("T")
Kind = Literal["text", "file"]

_UPDATES_KEPT = 1000  # only the last batch, of at most 100, can come again
_STORE_RETRY = 2.0

_TABLES = """
CREATE TABLE telegram_updates (id INTEGER PRIMARY KEY, mark TEXT NOT NULL UNIQUE);
CREATE TABLE telegram_copies (
    bot INT NOT NULL, chat INT NOT NULL, message INT NOT NULL,
    notice INT NOT NULL, kind TEXT NOT NULL, shown TEXT NOT NULL, touched REAL NOT NULL,
    PRIMARY KEY (bot, chat, message)
);
CREATE INDEX telegram_copies_by_notice ON telegram_copies (notice);
CREATE INDEX telegram_copies_by_time ON telegram_copies (touched);
CREATE TABLE telegram_topics (
    bot INT NOT NULL, chat INT NOT NULL, conversation TEXT NOT NULL,
    thread INT NOT NULL, message INT, shown TEXT NOT NULL, touched REAL NOT NULL,
    PRIMARY KEY (bot, chat, conversation)
)
"""
_DOWNLOADS = """
CREATE TABLE telegram_downloads (
    id INTEGER PRIMARY KEY, album TEXT, content TEXT NOT NULL, refused INT NOT NULL
)
"""


@dataclass(frozen=True)
class Copy:
    """One message that stands for a notice."""

    chat: int
    message: int
    notice: int
    kind: Kind = "text"
    shown: str = ""  # a fingerprint of what it says, where that is known


@dataclass(frozen=True)
class Topic:
    """The thread in which one conversation's notices appear."""

    chat: int
    conversation: str
    thread: int
    message: int | None = None  # its status message
    shown: str = ""  # a fingerprint of what that says


class Records:
    """The bridge's own tables. Copies and topics are kept by bot: another bot cannot use them."""

    def __init__(self, context: Context[Settings]) -> None:
        context.migrate(_TABLES, _DOWNLOADS)
        self._context = context
        self._store = context.store
        self._bot_id = context.settings.bot_id

    async def commit(self, work: Callable[[], T], *, durable: bool = False) -> T:
        """Wait out a full or locked database: giving up would lose a tap or double a message."""
        while True:
            try:
                with self._store.transaction(durable=durable):
                    return work()
            except sqlite3.OperationalError:
                await asyncio.sleep(_STORE_RETRY)

    def is_new_update(self, mark: str) -> bool:
        """True once for each mark."""
        added = self._store.execute(
            "INSERT OR IGNORE INTO telegram_updates (mark) VALUES (?)", (mark,)
        )
        self._store.execute(
            "DELETE FROM telegram_updates WHERE id <= (SELECT max(id) FROM telegram_updates) - ?",
            (_UPDATES_KEPT,),
        )
        return bool(added.rowcount)

    def copies(self, notice: int, kind: Kind = "text") -> list[Copy]:
        rows = self._store.all(
            "SELECT chat, message, notice, kind, shown FROM telegram_copies "
            "INDEXED BY telegram_copies_by_notice WHERE notice = ? AND bot = ? AND kind = ?",
            (notice, self._bot_id, kind),
        )
        return [Copy(*row) for row in rows]

    def notice_at(self, chat: int, message: int) -> int | None:
        notice: int | None = self._store.value(
            "SELECT notice FROM telegram_copies WHERE bot = ? AND chat = ? AND message = ?",
            (self._bot_id, chat, message),
        )
        return notice

    def notices_before(self, chat: int, message: int, since: float) -> list[int]:
        """Those that were sent or edited since then, from that message upwards."""
        rows = self._store.all(
            "SELECT notice FROM telegram_copies "
            "WHERE bot = ? AND chat = ? AND message < ? AND touched > ? ORDER BY message DESC",
            (self._bot_id, chat, message, since),
        )
        return [row[0] for row in rows]

    def save_copy(self, copy: Copy) -> None:
        self._store.execute(
            "REPLACE INTO telegram_copies "
            "VALUES (:bot, :chat, :message, :notice, :kind, :shown, :touched)",
            self._row(copy),
        )

    def forget_copy(self, copy: Copy) -> None:
        self._store.execute(
            "DELETE FROM telegram_copies WHERE bot = :bot AND chat = :chat AND message = :message",
            self._row(copy),
        )

    def topic(self, chat: int, conversation: str) -> Topic | None:
        row = self._store.one(
            "SELECT chat, conversation, thread, message, shown FROM telegram_topics "
            "WHERE bot = ? AND chat = ? AND conversation = ?",
            (self._bot_id, chat, conversation),
        )
        return Topic(*row) if row else None

    def conversation_in(self, chat: int, thread: int | None) -> str | None:
        conversation: str | None = self._store.value(
            "SELECT conversation FROM telegram_topics WHERE bot = ? AND chat = ? AND thread = ?",
            (self._bot_id, chat, thread),
        )
        return conversation

    def save_topic(self, topic: Topic) -> None:
        self._store.execute(
            "REPLACE INTO telegram_topics "
            "VALUES (:bot, :chat, :conversation, :thread, :message, :shown, :touched)",
            self._row(topic),
        )

    def forget_topic(self, chat: int, thread: int) -> None:
        self._store.execute(
            "DELETE FROM telegram_topics WHERE bot = ? AND chat = ? AND thread = ?",
            (self._bot_id, chat, thread),
        )

    async def sweep(self) -> None:
        old = self._context.now() - self._context.config.logs.retention

        def delete() -> None:
            for table in ("telegram_copies", "telegram_topics"):
                self._store.execute(f"DELETE FROM {table} WHERE touched < ?", (old,))

        await self.commit(delete)

    def _row(self, record: Copy | Topic) -> dict[str, object]:
        return {**vars(record), "bot": self._bot_id, "touched": self._context.now()}
