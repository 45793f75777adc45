"""The tables of messages and of their receipts."""

import json
import sqlite3
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from bridges.mailbox.addresses import Reader
from bridges.mailbox.wire import Mail, Priority, Send
from daemon.base.clock import iso
from daemon.plugin import Context

KEPT, STATUS_KEPT, KEPT_ONCE_READ = 86400, 1800, 600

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
        tests += [] if reader.leads else ["audience IS NULL"]
    if wanted.incomplete:
        own = bound(*wanted.viewer.names) if wanted.viewer else "recipient"
        tests.append(_NO_RECEIPT.format(f"completed NOTNULL AND (direct OR reader IN ({own}))"))
    ranges = [("recipient", f"recipient = {bound(address)}") for address in wanted.addresses]
    if wanted.also_from:
        ranges.append(("sender", f"sender = {bound(wanted.also_from)}"))
    return [
        f"FROM mailbox_messages m INDEXED BY mailbox_by_{index} WHERE {' AND '.join([key, *tests])}"
        for index, key in ranges or [("sender" if wanted.sender else "time", "1")]
    ], values


def view(row: sqlite3.Row, viewer: Reader | None = None) -> Mail:
    """A message as one reader sees it."""
    receipts = json.loads(row["receipts"])
    own = viewer.names if viewer else (row["recipient"],)
    counted = [receipt for receipt in receipts if row["direct"] or receipt[0] in own]
    at, by = min(((done, who) for who, _, done, _ in counted if done), default=(None, None))
    return Mail.model_validate(
        {
            **row,
            "from": row["sender"],
            "to": row["recipient"],
            "read_by": {who: read for who, read, _, _ in receipts if read},
            "completed": at is not None,
            "completed_by": by,
            "completed_at": at,
            "outcome": next((outcome for *_, outcome in counted if outcome), None),
        }
    )


class Messages:
    def __init__(self, context: Context) -> None:
        self._store, self._now = context.store, context.now

    def add(self, sent: Send, *, direct: bool) -> sqlite3.Row:
        now = self._now()
        end = iso(now + (sent.ttl_ms / 1000 or (STATUS_KEPT if sent.type == "status" else KEPT)))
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

    def at(self, seq: int) -> sqlite3.Row:
        sql = f"SELECT {_COLUMNS} FROM mailbox_messages m WHERE seq = ?"
        return self._store.all(sql, (seq,))[0]

    def get(self, message_id: str) -> sqlite3.Row | None:
        sql = f"SELECT {_COLUMNS} FROM mailbox_messages m WHERE id = ? AND kept_until > ?"
        return self._store.one(sql, (message_id, iso(self._now())))

    async def select(self, wanted: Selection) -> list[sqlite3.Row]:
        """Newest first."""
        branches, values = _branches(wanted, iso(self._now()))
        found = " UNION ".join(
            f"SELECT * FROM (SELECT seq, timestamp {branch} {_NEWEST})" for branch in branches
        )
        return await self._store.read(
            f"SELECT {_COLUMNS} FROM mailbox_messages m "
            f"WHERE seq IN (SELECT seq FROM ({found} {_NEWEST})) {_NEWEST}",
            values,
        )

    async def count(self, wanted: Selection) -> int:
        branches, values = _branches(wanted, iso(self._now()))
        total = " + ".join(f"(SELECT count(*) {branch})" for branch in branches)
        return int((await self._store.read(f"SELECT {total}", values))[0][0])

    def recent_to(self, recipient: str, seconds: float) -> int:
        sql = "SELECT count(*) FROM mailbox_messages WHERE recipient = ? AND timestamp > ?"
        return int(self._store.value(sql, (recipient, iso(self._now() - seconds))))

    def mark(self, seq: int, reader: str, *, read: bool, completed: bool, outcome: str) -> bool:
        """Add to a reader's receipt, where the first times stand. True if anything changed."""
        sql = (
            "SELECT read, completed, outcome FROM mailbox_receipts WHERE message = ? AND reader = ?"
        )
        old = tuple(self._store.one(sql, (seq, reader)) or (None, None, None))
        now = iso(self._now())
        new = (
            old[0] or (now if read else None),
            old[1] or (now if completed else None),
            outcome or old[2],
        )
        if new != old:
            sql = "REPLACE INTO mailbox_receipts VALUES (?, ?, ?, ?, ?)"
            self._store.execute(sql, (seq, reader, *new))
        return new != old

    async def spent(self, online: Sequence[str], limit: int) -> list[str]:
        """Ids of messages that are past their time, or that all of `online` read a while ago."""
        now = self._now()
        rows = await self._store.read(
            "SELECT id FROM mailbox_messages WHERE kept_until <= ?1 UNION ALL "
            "SELECT id FROM mailbox_messages WHERE ?3 AND seq IN ("
            "  SELECT message FROM mailbox_receipts"
            "  WHERE read < ?4 AND reader IN (SELECT value FROM json_each(?2))"
            "  GROUP BY message HAVING count(*) = ?3"
            ") LIMIT ?5",
            (iso(now), json.dumps(online), len(online), iso(now - KEPT_ONCE_READ), limit),
        )
        return [row["id"] for row in rows]

    def remove(self, message_id: str) -> sqlite3.Row | None:
        sql = "DELETE FROM mailbox_messages WHERE id = ? RETURNING seq, expires_at"
        for row in self._store.execute(sql, (message_id,)).fetchall():
            self._store.execute("DELETE FROM mailbox_receipts WHERE message = ?", (row["seq"],))
            return row  # type: ignore[no-any-return]
        return None
