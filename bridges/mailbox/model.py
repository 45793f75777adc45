"""A stored message with its receipts, and how one reader sees it."""

import json
import sqlite3
from dataclasses import dataclass
from typing import Any

from bridges.mailbox.addresses import Reader
from bridges.mailbox.wire import Kind, Mail, Priority


@dataclass(frozen=True)
class Receipt:
    """When one reader read and completed a message. Times are ISO 8601, as on the wire."""

    reader: str
    read: str | None = None
    completed: str | None = None
    outcome: str | None = None


@dataclass(frozen=True, kw_only=True)
class Message:
    """A row of `mailbox_messages`. `seq` names it within the database, and `id` outside."""

    seq: int
    id: str
    sender: str
    recipient: str
    direct: bool  # certainly for one reader, so that any completion closes it
    type: Kind
    priority: Priority
    audience: str | None  # "leaders", or None for all
    reply_to: str | None
    timestamp: str
    expires_at: str | None  # only where the sender set it
    kept_until: str
    subject: str
    body: str
    receipts: tuple[Receipt, ...]

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Message":
        receipts = tuple(Receipt(*values) for values in json.loads(row["receipts"]))
        values: dict[str, Any] = {**row, "direct": bool(row["direct"]), "receipts": receipts}
        return cls(**values)

    def is_read_by(self, reader: Reader) -> bool:
        return any(receipt.read and receipt.reader in reader.names for receipt in self.receipts)

    def view(self, viewer: Reader | None = None) -> Mail:
        """Unless the message is direct, each reader completes it for themselves alone."""
        own = viewer.names if viewer else (self.recipient,)
        counted = [receipt for receipt in self.receipts if self.direct or receipt.reader in own]
        completions = [(r.completed, r.reader) for r in counted if r.completed]
        completed_at, completed_by = min(completions, default=(None, None))
        return Mail.model_validate(
            {
                **vars(self),
                "from": self.sender,
                "to": self.recipient,
                "read_by": {r.reader: r.read for r in self.receipts if r.read},
                "completed": bool(completions),
                "completed_by": completed_by,
                "completed_at": completed_at,
                "outcome": next((r.outcome for r in counted if r.outcome), None),
            }
        )
