"""The bot's own messages and their keys, each written down before it is sent.

The kit's copies and topics name a message by its number here.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bridges.matrix.keys import Offer
from daemon.base.text import new_id
from daemon.plugin import Context, Notice

# A key is `wanted` while the message offers it, and has a `reaction` while the bot's is on it.
TABLES = """
CREATE TABLE matrix_messages (
    number INTEGER PRIMARY KEY AUTOINCREMENT, room TEXT NOT NULL, txn TEXT NOT NULL UNIQUE,
    ring INT NOT NULL, msgtype TEXT NOT NULL, thread TEXT NOT NULL,
    event TEXT UNIQUE, echoed INT NOT NULL DEFAULT 0
);
CREATE TABLE matrix_keys (
    id INTEGER PRIMARY KEY, message INT NOT NULL, key TEXT NOT NULL, meaning TEXT NOT NULL,
    token TEXT NOT NULL, wanted INT NOT NULL DEFAULT 0, reaction TEXT, UNIQUE (message, key)
);
CREATE INDEX matrix_keys_untidy ON matrix_keys (id) WHERE wanted = (reaction IS NULL)
"""
_MESSAGE = "SELECT number, txn, ring, msgtype, thread, event FROM matrix_messages"
_KEY = "id, message, key, meaning, token, wanted, reaction"


@dataclass(frozen=True)
class Message:
    number: int
    transaction: str  # sending it again under this id makes no second event
    ring: int  # of the delivery that it was made for
    msgtype: str
    thread: str  # the event at the head of its thread, if it is in one
    event: str | None  # None until it is known to have arrived


@dataclass(frozen=True)
class Key:
    id: int
    message: int
    key: str
    meaning: str
    token: str
    wanted: bool
    reaction: str | None


class Ledger:
    def __init__(self, context: Context[Any]) -> None:
        self._store = context.store

    def add(self, room: str, *, msgtype: str, ring: int = 0, thread: str = "") -> Message:
        row = {"room": room, "txn": new_id(24), "ring": ring, "msgtype": msgtype, "thread": thread}
        return self.get(self._store.insert("matrix_messages", **row))

    def get(self, number: int) -> Message:
        (row,) = self._store.all(f"{_MESSAGE} WHERE number = ?", (number,))
        return Message(*row)

    def find(self, event: str) -> Message | None:
        row = self._store.one(f"{_MESSAGE} WHERE event = ?", (event,))
        return Message(*row) if row else None

    def arrived(self, transaction: str, event: str, *, echoed: bool = False) -> None:
        """The answer to its send tells of that, or its echo in the room: whichever is first."""
        self._store.execute(
            "UPDATE matrix_messages SET event = coalesce(event, ?), echoed = echoed OR ? "
            "WHERE txn = ?",
            (event, echoed, transaction),
        )

    def latest_echoed(self) -> int:
        """The bot's last message above the place up to which the room has been read."""
        sql = "SELECT number FROM matrix_messages WHERE echoed ORDER BY number DESC LIMIT 1"
        return int(self._store.value(sql) or 0)

    def keys(self, message: int) -> list[Key]:
        sql = f"SELECT {_KEY} FROM matrix_keys WHERE message = ? ORDER BY id"
        return [Key(*row) for row in self._store.all(sql, (message,))]

    def is_superseded(self, message: int, card: Notice) -> bool:
        """Whether the card has gone on to a question that this message never asked.

        A reply cannot say which version of a message it answers, so each question has its own.
        """
        tokens = {button.token for row in card.buttons for button in row}
        is_card = card.priority == "approval"
        return is_card and not tokens <= {key.token for key in self.keys(message)}

    def reserve(self, message: int, keys: Mapping[str, Offer]) -> None:
        for key, offer in keys.items():
            self._store.execute(
                "INSERT OR IGNORE INTO matrix_keys (message, key, meaning, token) "
                "VALUES (?, ?, ?, ?)",
                (message, key, offer.meaning, offer.token),
            )

    def offer(self, message: int, offers: list[Offer]) -> None:
        """The message now shows these, and no others."""
        meanings = {offer.meaning for offer in offers}
        for key in self.keys(message):
            if bool(key.wanted) != (key.meaning in meanings):
                self._store.update("matrix_keys", key.id, wanted=key.meaning in meanings)

    def next_untidy(self, room: str) -> Key | None:
        """A key that lacks its reaction, the newest message's first. Then one that is left over."""
        row = self._store.one(
            f"SELECT {_KEY} FROM matrix_keys INDEXED BY matrix_keys_untidy "
            "JOIN matrix_messages ON number = message WHERE wanted = (reaction IS NULL) "
            "AND room = ? ORDER BY wanted DESC, message DESC, id LIMIT 1",
            (room,),
        )
        return Key(*row) if row else None

    def reacted(self, key: Key, reaction: str | None) -> None:
        """With None, the key has no reaction, and is to get none."""
        self._store.update("matrix_keys", key.id, reaction=reaction, wanted=reaction is not None)

    def forget_copies(self, room: str) -> None:
        self._store.execute("DELETE FROM matrix_copies WHERE chat = ?", (room,))

    def sweep(self) -> None:
        """Forget what the kit has forgotten."""
        self._store.execute(
            "DELETE FROM matrix_messages WHERE number NOT IN "
            "(SELECT message FROM matrix_copies UNION SELECT thread FROM matrix_topics)"
        )
        self._store.execute(
            "DELETE FROM matrix_keys WHERE message NOT IN (SELECT number FROM matrix_messages)"
        )
