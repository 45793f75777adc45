"""Stores notices, and queues each for every channel."""

import json
from dataclasses import asdict, replace
from typing import Any

from daemon.base.clock import Bell, Clock
from daemon.base.log import logger
from daemon.base.masking import excerpt, mask
from daemon.base.text import fingerprint, new_id, visible
from daemon.events.log import Events
from daemon.notices.model import Button, Notice, Priority
from daemon.store.database import Store

# The order of the outbox. An edit is cosmetic, unless it is a card's.
RANKS = {"approval": 0, "reply": 1, "important": 3, "routine": 5}
CARD_EDIT, EDIT = 2, 4

log = logger("notices")


class Notices:
    def __init__(self, store: Store, events: Events, clock: Clock) -> None:
        self._store, self._events, self._clock = store, events, clock
        self.changed = Bell(clock)

    def post(self, source: str, notice: Notice, *, delay: float = 0, closed: bool = False) -> int:
        """Add a notice, or revise the one with the same key.

        A `closed` notice is no longer worth a message: copies that were sent are edited, and
        where none was, none is.
        """
        notice = _prepared(source, notice)
        content = json.dumps(asdict(notice))
        with self._store.transaction():
            old = self._store.one("SELECT * FROM notices WHERE key = ?", (notice.key,))
            if old is None:
                notice_id = self._add(source, notice, content, delay, closed)
            else:
                notice_id = int(old["id"])
                if (old["content"], old["closed"]) == (content, closed):
                    return notice_id
                self._revise(notice_id, notice, content, closed)
            for button in (button for row in notice.buttons for button in row):
                self._store.execute(
                    "INSERT OR IGNORE INTO buttons VALUES (?, ?, ?, ?, ?)",
                    (button.token, notice_id, button.plugin, button.action, button.id),
                )
            self._store.after_commit(self.changed.ring)
        return notice_id

    def _add(self, source: str, notice: Notice, content: str, delay: float, closed: bool) -> int:
        now = self._clock()
        notice_id = self._store.insert(
            "notices",
            key=notice.key,
            source=source,
            created=now,
            not_before=now + delay,
            priority=notice.priority,
            closed=closed,
            content=content,
        )
        if not closed:
            self._store.execute(
                "INSERT INTO deliveries (notice, channel, due, rank) "
                "SELECT ?, name, ?, ? FROM channels",
                (notice_id, now + delay if delay else 0, RANKS[notice.priority]),
            )
        self._events.emit(
            "notices",
            "notice.posted",
            str(notice_id),
            conversation=notice.conversation,
            author=source,
            priority=notice.priority,
            title=notice.title,
        )
        return notice_id

    def _revise(self, notice_id: int, notice: Notice, content: str, closed: bool) -> None:
        self._store.execute(
            "UPDATE notices SET content = ?, closed = ?, revision = revision + 1 WHERE id = ?",
            (content, closed, notice_id),
        )
        rank = CARD_EDIT if notice.priority == "approval" else EDIT
        self._store.execute(
            "UPDATE deliveries SET due = 0, rank = ? WHERE notice = ? AND due IS NULL",
            (rank, notice_id),
        )
        if closed:
            self._store.execute(
                "UPDATE deliveries SET due = 0, rank = ? WHERE notice = ?", (rank, notice_id)
            )

    def close(self, key: str) -> None:
        """Leave a notice as it is where it was sent, and send it nowhere else."""
        with self._store.transaction():
            row = self._store.one("SELECT * FROM notices WHERE key = ? AND NOT closed", (key,))
            if row:
                self._revise(row["id"], decode(row["content"]), row["content"], closed=True)
                self._store.after_commit(self.changed.ring)

    def get(self, notice_id: int) -> Notice | None:
        content = self._store.value("SELECT content FROM notices WHERE id = ?", (notice_id,))
        return decode(content) if content else None

    def find(self, key: str) -> int | None:
        notice_id: int | None = self._store.value("SELECT id FROM notices WHERE key = ?", (key,))
        return notice_id

    def recent(self, since: float, limit: int = 100) -> list[tuple[int, float, Notice]]:
        """Id, time and content of open notices other than cards and replies, newest first."""
        rows = self._store.all(
            "SELECT * FROM notices WHERE created >= ? AND NOT closed "
            "AND priority IN ('important', 'routine') ORDER BY created DESC LIMIT ?",
            (since, limit),
        )
        return [(row["id"], row["created"], decode(row["content"])) for row in rows]

    def depths(self) -> dict[str, int]:
        """By channel, how many messages and edits wait to go out."""
        waiting = "SELECT count(*) FROM deliveries WHERE channel = name AND due IS NOT NULL"
        return dict(map(tuple, self._store.all(f"SELECT name, ({waiting}) FROM channels")))

    def send_at(self, key: str, moment: float | None) -> None:
        """Move the first sending of a notice. None goes back to the time that it was posted for."""
        self._store.execute(
            "UPDATE deliveries SET due = coalesce(?, notices.not_before) FROM notices "
            "WHERE notices.key = ? AND notice = notices.id AND NOT rung AND NOT closed",
            (moment, key),
        )
        self._store.after_commit(self.changed.ring)

    def hurry_approvals(self) -> None:
        """End the grace period of every card that is still in it."""
        now = self._clock()
        with self._store.transaction():
            self._store.execute(
                "UPDATE deliveries SET due = 0 FROM notices "
                "WHERE notice = notices.id AND due = not_before AND due > ? AND rank = 0",
                (now,),
            )
            self._store.after_commit(self.changed.ring)

    def send_again(self, key: str, *, silent: bool = False) -> None:
        """Send a new copy of a notice. The earlier copies keep working."""
        with self._store.transaction():
            self._store.execute("UPDATE notices SET rings = rings + 1 WHERE key = ?", (key,))
            self._store.execute(
                "INSERT INTO deliveries (notice, channel, due, rank) "
                "SELECT id, name, 0, ? FROM notices, channels WHERE key = ? "
                "ON CONFLICT DO UPDATE SET due = 0, rank = excluded.rank",
                (RANKS["reply" if silent else "approval"], key),
            )
            self._store.after_commit(self.changed.ring)

    def incident(
        self,
        source: str,
        name: str,
        title: str,
        text: str = "",
        *,
        priority: Priority = "important",
    ) -> None:
        """Report a fault, unless the same one is reported already."""
        key, mark = f"incident:{source}:{name}", fingerprint(title, text)
        if self._store.get(key) == mark:
            return
        log.warning(title, source=source, cause=text)
        with self._store.transaction():
            self._store.put(key, mark)
            self._events.emit(source, f"{source}.problem", name, title=title, cause=text)
            self.post(source, Notice(title=title, text=text, priority=priority))

    def recovered(self, source: str, name: str, title: str = "") -> None:
        """End an incident, if there is one. With a title, the owner is told."""
        key = f"incident:{source}:{name}"
        if self._store.get(key) is None:
            return
        with self._store.transaction():
            self._store.put(key, None)
            self._events.emit(source, f"{source}.recovered", name)
            if title:
                self.post(source, Notice(title=title))


def _prepared(source: str, notice: Notice) -> Notice:
    """Safe to show, with a key, and with buttons that can be found again."""
    key = notice.key or new_id(16)

    def bound(button: Button) -> Button:
        plugin = button.plugin or source
        token = fingerprint(key, plugin, button.action, button.id)
        return replace(button, label=visible(mask(button.label)), plugin=plugin, token=token)

    return replace(
        notice,
        key=key,
        title=visible(excerpt(" ".join(notice.title.split("\n")), 300)),
        text=visible(notice.text if notice.text_is_masked else mask(notice.text)),
        block=visible(notice.block if notice.block_is_masked else mask(notice.block)),
        footer=visible(excerpt(notice.footer, 1000)),
        buttons=tuple(tuple(map(bound, row)) for row in notice.buttons if row),
        on_reply=notice.on_reply and bound(notice.on_reply),
    )


def decode(content: str) -> Notice:
    values: dict[str, Any] = json.loads(content)
    values["buttons"] = tuple(tuple(Button(**b) for b in row) for row in values["buttons"])
    values["on_reply"] = values["on_reply"] and Button(**values["on_reply"])
    return Notice(**values)
