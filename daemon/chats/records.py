"""What a chat bridge remembers: the updates that it has handled, its messages and its threads."""

import asyncio
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from daemon.runtime.context import Context

T = TypeVar("T")
C = TypeVar("C", int, str)  # how the service names a chat
Kind = Literal["text", "file"]

_UPDATES_KEPT = 1000  # only the last batch, of at most 100, can come again
_STORE_RETRY = 2.0


def tables(name: str) -> str:
    """The first migration of the plug-in with this name. Like any other, it is never edited."""
    return f"""
    CREATE TABLE {name}_updates (id INTEGER PRIMARY KEY, mark TEXT NOT NULL UNIQUE);
    CREATE TABLE {name}_copies (
        bot NOT NULL, chat NOT NULL, message INT NOT NULL,
        notice INT NOT NULL, kind TEXT NOT NULL, shown TEXT NOT NULL, touched REAL NOT NULL,
        PRIMARY KEY (bot, chat, message)
    );
    CREATE INDEX {name}_copies_by_notice ON {name}_copies (notice);
    CREATE INDEX {name}_copies_by_time ON {name}_copies (touched);
    CREATE TABLE {name}_topics (
        bot NOT NULL, chat NOT NULL, conversation TEXT NOT NULL,
        thread INT NOT NULL, message INT, shown TEXT NOT NULL, touched REAL NOT NULL,
        PRIMARY KEY (bot, chat, conversation)
    );
    CREATE TABLE {name}_downloads (
        id INTEGER PRIMARY KEY, album TEXT, content TEXT NOT NULL, refused INT NOT NULL
    )
    """


@dataclass(frozen=True)
class Copy(Generic[C]):
    """One message that stands for a notice."""

    chat: C
    message: int  # a later message has a higher number
    notice: int
    kind: Kind = "text"
    shown: str = ""  # a fingerprint of what it says, where that is known


@dataclass(frozen=True)
class Topic(Generic[C]):
    """The thread in which one conversation's notices appear."""

    chat: C
    conversation: str
    thread: int
    message: int | None = None  # its status message
    shown: str = ""  # a fingerprint of what that says


class Records(Generic[C]):
    """Works on a bridge's `tables`. Copies and topics are kept by bot: another cannot use them."""

    def __init__(self, context: Context[Any], bot: C) -> None:
        self.bot: C = bot
        self._context = context
        self._store = context.store
        self._updates = f"{context.name}_updates"
        self._copies = f"{context.name}_copies"
        self._topics = f"{context.name}_topics"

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
            f"INSERT OR IGNORE INTO {self._updates} (mark) VALUES (?)", (mark,)
        )
        self._store.execute(
            f"DELETE FROM {self._updates} WHERE id <= (SELECT max(id) FROM {self._updates}) - ?",
            (_UPDATES_KEPT,),
        )
        return bool(added.rowcount)

    def copies(self, notice: int, kind: Kind = "text") -> list[Copy[C]]:
        rows = self._store.all(
            f"SELECT chat, message, notice, kind, shown FROM {self._copies} "
            f"INDEXED BY {self._copies}_by_notice WHERE notice = ? AND bot = ? AND kind = ?",
            (notice, self.bot, kind),
        )
        return [Copy(*row) for row in rows]

    def notices_before(self, chat: C, message: int, since: float) -> list[int]:
        """Those that were sent or edited since then, from that message upwards."""
        rows = self._store.all(
            f"SELECT notice FROM {self._copies} "
            "WHERE bot = ? AND chat = ? AND message < ? AND touched > ? ORDER BY message DESC",
            (self.bot, chat, message, since),
        )
        return [row[0] for row in rows]

    def copy_at(self, chat: C, message: int) -> Copy[C] | None:
        row = self._store.one(
            f"SELECT chat, message, notice, kind, shown FROM {self._copies} "
            "WHERE bot = ? AND chat = ? AND message = ?",
            (self.bot, chat, message),
        )
        return Copy(*row) if row else None

    def save_copy(self, copy: Copy[C]) -> None:
        self._store.execute(
            f"REPLACE INTO {self._copies} "
            "VALUES (:bot, :chat, :message, :notice, :kind, :shown, :touched)",
            self._row(copy),
        )

    def forget_copy(self, copy: Copy[C]) -> None:
        self._store.execute(
            f"DELETE FROM {self._copies} WHERE bot = :bot AND chat = :chat AND message = :message",
            self._row(copy),
        )

    def topic(self, chat: C, conversation: str) -> Topic[C] | None:
        row = self._store.one(
            f"SELECT chat, conversation, thread, message, shown FROM {self._topics} "
            "WHERE bot = ? AND chat = ? AND conversation = ?",
            (self.bot, chat, conversation),
        )
        return Topic(*row) if row else None

    def conversation_in(self, chat: C, thread: int | None) -> str | None:
        conversation: str | None = self._store.value(
            f"SELECT conversation FROM {self._topics} WHERE bot = ? AND chat = ? AND thread = ?",
            (self.bot, chat, thread),
        )
        return conversation

    def save_topic(self, topic: Topic[C]) -> None:
        self._store.execute(
            f"REPLACE INTO {self._topics} "
            "VALUES (:bot, :chat, :conversation, :thread, :message, :shown, :touched)",
            self._row(topic),
        )

    def forget_topic(self, chat: C, thread: int) -> None:
        self._store.execute(
            f"DELETE FROM {self._topics} WHERE bot = ? AND chat = ? AND thread = ?",
            (self.bot, chat, thread),
        )

    async def sweep(self) -> None:
        old = self._context.now() - self._context.config.logs.retention

        def delete() -> None:
            for table in (self._copies, self._topics):
                self._store.execute(f"DELETE FROM {table} WHERE touched < ?", (old,))

        await self.commit(delete)

    def _row(self, record: Copy[C] | Topic[C]) -> dict[str, object]:
        return {**vars(record), "bot": self.bot, "touched": self._context.now()}
