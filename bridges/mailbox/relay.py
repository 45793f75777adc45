"""Passes mail on to those who do not poll: conversations, and the owner."""

import sqlite3
from collections.abc import Iterable

from bridges.mailbox.addresses import OWNER, Reader
from daemon.base.text import shorten
from daemon.plugin import Button, Context, Conversation, Notice, excerpt

IN_CONTEXT, ON_PHONE = 6000, 3000  # characters of a body
RING_GAP = 300


def words(message: sqlite3.Row) -> str:
    """A message as an agent reads it, under the heading that names its origin."""
    lines = [
        f"Subject: {shorten(message['subject'], 200)}",
        f"Mail {message['id']}: {message['type']}, {message['priority']} priority"
        + (f", in reply to {message['reply_to']}" if message["reply_to"] else ""),
        shorten(message["body"], IN_CONTEXT),
    ]
    return "\n".join(lines)


class Relay:
    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self._rang = 0.0

    def to_conversations(self, message: sqlite3.Row, targets: Iterable[Conversation]) -> None:
        sender = message["sender"]
        for who in targets:
            if sender not in (who.id, who.session):
                entry = self._context.tell_agent(
                    who.id,
                    words(message),
                    origin="owner" if sender == OWNER else "peer",
                    sender=sender,
                )
                reader = who.session if message["recipient"] == who.session else who.id
                self._store.insert(
                    "mailbox_copies", entry=entry, message=message["seq"], reader=reader
                )

    def arrived(self, entry: int) -> list[sqlite3.Row]:
        """A hook has taken this inbox entry. Gives its message and reader, if it is mail."""
        if not self._store.one("SELECT 1 FROM mailbox_copies WHERE entry = ?", (entry,)):
            return []
        sql = "DELETE FROM mailbox_copies WHERE entry = ? RETURNING message, reader"
        return self._store.execute(sql, (entry,)).fetchall()

    def fetched(self, seq: int, reader: Reader) -> None:
        """The reader has fetched the message itself, so no hook need bring it."""
        for copy in self._store.all("SELECT * FROM mailbox_copies WHERE message = ?", (seq,)):
            if copy["reader"] in reader.names:
                self.arrived(copy["entry"])
                self._context.inbox.hand_over(copy["entry"])

    def forget(self, seq: int, *, withdraw: bool) -> None:
        sql = "DELETE FROM mailbox_copies WHERE message = ? RETURNING entry"
        for copy in self._store.execute(sql, (seq,)).fetchall():
            if withdraw:
                self._context.inbox.withdraw(copy["entry"])

    def to_owner(self, message: sqlite3.Row, author: Conversation | None) -> None:
        now, sender = self._context.now(), message["sender"]
        urgent = message["priority"] == "high" or message["type"] == "ask"
        if rings := urgent and abs(now - self._rang) >= RING_GAP:
            self._rang = now
        self._context.notify(
            Notice(
                # A title is logged, so the subject stays out of it.
                title=f"Mail from {f'{author.label} ({author.id})' if author else sender}",
                text=excerpt(message["subject"], 300),
                block=excerpt(message["body"], ON_PHONE),
                footer="Reply to this message to answer.",
                priority="important" if rings else "routine",
                # The owner may answer after the message has been swept.
                on_reply=Button("", "reply", f"{message['id']} {sender}"),
                conversation=author.id if author else None,
            )
        )
