"""Passes mail on to those who do not poll: conversations, and the owner."""

from collections.abc import Iterable
from dataclasses import dataclass

from bridges.mailbox.addresses import OWNER, Reader
from bridges.mailbox.model import Message
from daemon.base.text import shorten
from daemon.plugin import Button, Context, Conversation, Notice, excerpt

# How many characters of a body are passed on.
IN_CONTEXT = 6000
ON_PHONE = 3000

RING_GAP = 300  # seconds between two sounds on the owner's phone


@dataclass(frozen=True)
class InboxCopy:
    """A message that waits in a conversation's inbox, for its next hook."""

    entry: int  # the inbox's id for it
    message: int  # the message's `seq`
    reader: str  # the name under which it will count as read


def _for_agent(message: Message) -> str:
    """A message as an agent reads it, under the heading that names its origin."""
    about = f"Mail {message.id}: {message.type}, {message.priority} priority"
    if message.reply_to:
        about += f", in reply to {message.reply_to}"
    subject = f"Subject: {shorten(message.subject, 200)}"
    return "\n".join([subject, about, shorten(message.body, IN_CONTEXT)])


class Relay:
    """Copies mail into inboxes and notices, and sees that an agent gets it only one way."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.store
        self._last_ring = 0.0

    def to_conversations(self, message: Message, targets: Iterable[Conversation]) -> None:
        sender = message.sender
        for who in targets:
            if sender not in (who.id, who.session):
                entry = self._context.tell_agent(
                    who.id,
                    _for_agent(message),
                    origin="owner" if sender == OWNER else "peer",
                    sender=sender,
                )
                reader = who.session if message.recipient == who.session else who.id
                self._store.insert(
                    "mailbox_copies", entry=entry, message=message.seq, reader=reader
                )

    def take_copy(self, entry: int) -> InboxCopy | None:
        """An inbox entry has been delivered. If it was mail, forget its copy and return that."""
        row = self._store.one("SELECT * FROM mailbox_copies WHERE entry = ?", (entry,))
        if row is None:
            return None
        self._store.execute("DELETE FROM mailbox_copies WHERE entry = ?", (entry,))
        return InboxCopy(**row)

    def fetched(self, seq: int, reader: Reader) -> None:
        """The reader has fetched the message itself, so no hook need bring it."""
        for copy in self._copies(seq):
            if copy.reader in reader.names:
                self.take_copy(copy.entry)
                self._context.inbox.hand_over(copy.entry)

    def forget(self, message: Message) -> None:
        """A message was deleted. Its copies still arrive, unless its sender set it an end."""
        for copy in self._copies(message.seq):
            self.take_copy(copy.entry)
            if message.expires_at:
                self._context.inbox.withdraw(copy.entry)

    def _copies(self, seq: int) -> list[InboxCopy]:
        rows = self._store.all("SELECT * FROM mailbox_copies WHERE message = ?", (seq,))
        return [InboxCopy(**row) for row in rows]

    def to_owner(self, message: Message, author: Conversation | None) -> None:
        now = self._context.now()
        sender = message.sender
        urgent = message.priority == "high" or message.type == "ask"
        if rings := urgent and abs(now - self._last_ring) >= RING_GAP:
            self._last_ring = now
        shown_as = f"{author.label} ({author.id})" if author else sender
        self._context.notify(
            Notice(
                # A title is logged, so the subject stays out of it.
                title=f"Mail from {shown_as}",
                text=excerpt(message.subject, 300),
                block=excerpt(message.body, ON_PHONE),
                footer="Reply to this message to answer.",
                priority="important" if rings else "routine",
                # The owner may answer after the message has been swept.
                on_reply=Button("", "reply", f"{message.id} {sender}"),
                conversation=author.id if author else None,
            )
        )
