"""The tables of messages and of their receipts."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, get_args

from bridges.mailbox.addresses import Reader
from bridges.mailbox.model import Message, Receipt
from bridges.mailbox.wire import Priority, Send
from daemon.base.clock import iso
from daemon.plugin import Context

# In seconds.
KEPT = 86400
STATUS_KEPT = 1800
KEPT_ONCE_READ = 600

_COLUMNS = """m.*, (
    SELECT json_group_array(json_array(reader, read, completed, outcome))
    FROM mailbox_receipts WHERE message = m.seq
) AS receipts"""
_NEWEST = "ORDER BY timestamp DESC, seq DESC LIMIT :limit"
_NO_RECEIPT = "NOT EXISTS (SELECT 1 FROM mailbox_receipts WHERE message = m.seq AND {})"


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Mail to any of `addresses` or from `also_from`; with neither, all mail. The rest narrows."""

    addresses: Sequence[str] = ()
    also_from: str = ""
    sender: str = ""
    not_from: Sequence[str] = ()
    unread_by: Reader | None = None
    viewer: Reader | None = None  # whose completion counts, where each reader has its own
    incomplete: bool = False
    type: str = ""
    min_priority: Priority = "low"
    after: str = ""
    limit: int = -1


def _branches(wanted: Selection, now: str) -> tuple[list[str], dict[str, Any]]:
    """SQL from FROM on, once for each index range. SQLite would sort the whole of an IN or OR."""
    values: dict[str, Any] = {"now": now, "limit": wanted.limit}

    def bound(*items: str) -> str:
        """Add these to the values, and give their placeholders."""
        names = {f"v{len(values) + index}": item for index, item in enumerate(items)}
        values.update(names)
        return ", ".join(f":{name}" for name in names)

    tests = [f"timestamp > {bound(wanted.after)}", "kept_until > :now"]
    if wanted.sender:
        tests.append(f"sender = {bound(wanted.sender)}")
    if wanted.not_from:
        tests.append(f"sender NOT IN ({bound(*wanted.not_from)})")
    if wanted.type:
        tests.append(f"type = {bound(wanted.type)}")
    if rank := get_args(Priority).index(wanted.min_priority):
        tests.append(f"priority IN ({bound(*get_args(Priority)[rank:])})")
    if reader := wanted.unread_by:
        tests.append(_NO_RECEIPT.format(f"reader IN ({bound(*reader.names)}) AND read NOTNULL"))
        if not reader.is_leader:
            tests.append("audience IS NULL")
    if wanted.incomplete:
        own = bound(*wanted.viewer.names) if wanted.viewer else "recipient"
        tests.append(_NO_RECEIPT.format(f"completed NOTNULL AND (direct OR reader IN ({own}))"))
    ranges = [("recipient", f"recipient = {bound(address)}") for address in wanted.addresses]
    if wanted.also_from:
        ranges.append(("sender", f"sender = {bound(wanted.also_from)}"))
    if not ranges:
        ranges.append(("sender" if wanted.sender else "time", "TRUE"))
    branches = [
        f"FROM mailbox_messages m INDEXED BY mailbox_by_{index} WHERE {' AND '.join([key, *tests])}"
        for index, key in ranges
    ]
    return branches, values


class Messages:
    """Stores and finds mail. A message past its time is hidden at once, and deleted later."""

    def __init__(self, context: Context) -> None:
        self._store = context.store
        self._now = context.now

    def add(self, sent: Send, *, direct: bool) -> Message:
        now = self._now()
        usual_life = STATUS_KEPT if sent.type == "status" else KEPT
        end = iso(now + (sent.ttl_ms / 1000 or usual_life))
        seq = self._store.insert(
            "mailbox_messages",
            id=str(uuid.uuid4()),
            sender=sent.from_,
            recipient=sent.to,
            direct=direct,
            type=sent.type,
            priority=sent.priority,
            audience=None if sent.audience == "all" else sent.audience,
            reply_to=sent.reply_to or None,
            timestamp=iso(now),
            expires_at=end if sent.ttl_ms else None,
            kept_until=end,
            subject=sent.subject,
            body=sent.body,
        )
        return self.at(seq)

    def at(self, seq: int) -> Message:
        sql = f"SELECT {_COLUMNS} FROM mailbox_messages m WHERE seq = ?"
        return Message.from_row(self._store.all(sql, (seq,))[0])

    def get(self, message_id: str) -> Message | None:
        sql = f"SELECT {_COLUMNS} FROM mailbox_messages m WHERE id = ? AND kept_until > ?"
        row = self._store.one(sql, (message_id, iso(self._now())))
        return Message.from_row(row) if row else None

    async def select(self, wanted: Selection) -> list[Message]:
        """Newest first."""
        branches, values = _branches(wanted, iso(self._now()))
        found = " UNION ".join(
            f"SELECT * FROM (SELECT seq, timestamp {branch} {_NEWEST})" for branch in branches
        )
        rows = await self._store.read(
            f"SELECT {_COLUMNS} FROM mailbox_messages m "
            f"WHERE seq IN (SELECT seq FROM ({found} {_NEWEST})) {_NEWEST}",
            values,
        )
        return [Message.from_row(row) for row in rows]

    async def count(self, wanted: Selection) -> int:
        branches, values = _branches(wanted, iso(self._now()))
        total = " + ".join(f"(SELECT count(*) {branch})" for branch in branches)
        return int((await self._store.read(f"SELECT {total}", values))[0][0])

    def recent_to(self, recipient: str, seconds: float) -> int:
        sql = "SELECT count(*) FROM mailbox_messages WHERE recipient = ? AND timestamp > ?"
        return int(self._store.value(sql, (recipient, iso(self._now() - seconds))))

    def mark(self, seq: int, reader: str, *, read: bool, completed: bool, outcome: str) -> bool:
        """Add to a reader's receipt, where the first times stand. True if anything changed."""
        row = self._store.one(
            "SELECT read, completed, outcome FROM mailbox_receipts "
            "WHERE message = ? AND reader = ?",
            (seq, reader),
        )
        old = Receipt(reader, **row) if row else Receipt(reader)
        now = iso(self._now())
        new = Receipt(
            reader,
            read=old.read or (now if read else None),
            completed=old.completed or (now if completed else None),
            outcome=outcome or old.outcome,
        )
        if new != old:
            sql = "REPLACE INTO mailbox_receipts VALUES (?, ?, ?, ?, ?)"
            self._store.execute(sql, (seq, *astuple(new)))
        return new != old

    async def spent(self, online: Sequence[str], limit: int) -> list[str]:
        """Ids of messages that are past their time, or that all of `online` read a while ago."""
        now = self._now()
        rows = await self._store.read(
            "SELECT id FROM mailbox_messages WHERE kept_until <= :now UNION ALL "
            "SELECT id FROM mailbox_messages WHERE :count > 0 AND seq IN ("
            "  SELECT message FROM mailbox_receipts"
            "  WHERE read < :read_before AND reader IN (SELECT value FROM json_each(:online))"
            "  GROUP BY message HAVING count(*) = :count"
            ") LIMIT :limit",
            {
                "now": iso(now),
                "online": json.dumps(online),
                "count": len(online),
                "read_before": iso(now - KEPT_ONCE_READ),
                "limit": limit,
            },
        )
        return [row["id"] for row in rows]

    def remove(self, message_id: str) -> Message | None:
        """Delete a message and its receipts. Returns it, unless it was gone already."""
        sql = f"SELECT {_COLUMNS} FROM mailbox_messages m WHERE id = ?"
        row = self._store.one(sql, (message_id,))
        if row is None:
            return None
        message = Message.from_row(row)
        self._store.execute("DELETE FROM mailbox_messages WHERE seq = ?", (message.seq,))
        self._store.execute("DELETE FROM mailbox_receipts WHERE message = ?", (message.seq,))
        return message
