"""Stores notices, and queues each for the channels that are to show it."""

import json
from dataclasses import asdict, replace
from typing import Any

from daemon.base.clock import Bell, Clock
from daemon.base.log import logger
from daemon.base.masking import excerpt, mask
from daemon.base.text import fingerprint, new_id, visible
from daemon.events.kinds import NoticePosted, Problem, Recovered
from daemon.events.log import Events
from daemon.notices.model import Button, Notice, Priority
from daemon.store.database import Store

# The order of an outbox, lowest first. An edit is cosmetic, unless it is a card's.
RANKS = {"approval": 0, "reply": 1, "important": 3, "routine": 5}
CARD_EDIT_RANK = 2
EDIT_RANK = 4

log = logger("notices")


class Notices:
    """Everything that the owner is told, stored before any channel sends it.

    A notice is posted in the transaction of the change that it reports. Each channel that is to
    show it gets a row in `deliveries`, which that channel's `Outbox` works through. The notice
    counts its `revision`s and its `rings`, the new messages asked for. The delivery holds how many
    it has `rung`, and when it is `due`: never, once the channel is up to date.
    """

    def __init__(self, store: Store, events: Events, clock: Clock) -> None:
        self._store = store
        self._events = events
        self._clock = clock
        self.changed = Bell(clock)

    def post(self, source: str, notice: Notice, *, delay: float = 0, closed: bool = False) -> int:
        """Add a notice, or revise the one with the same key.

        A `closed` notice is no longer worth a message: copies that were sent are edited, and
        where none was, none is.
        """
        notice = _prepared(source, notice)
        if notice.priority == "reply" and not notice.address:
            # Whoever redraws a panel after a tap does not know where it was asked for.
            notice = replace(notice, address=self._address_of(notice.key))
        return self._save(source, notice, delay=delay, closed=closed)

    def answer(self, source: str, notice: Notice, address: str) -> int:
        """Post a notice as the reply to what someone wrote at `address`."""
        reply = replace(notice, priority="reply", address=address)
        return self._save(source, _prepared(source, reply), delay=0, closed=False)

    def channels_for(self, notice: Notice) -> list[str]:
        """The open channel that the notice's address names, or else all that are open.

        A channel may have been switched off since the question, or may write its addresses in a
        form of its own. It is better that everyone sees such an answer than that nobody does.
        """
        channels = [row["name"] for row in self._store.all("SELECT name FROM channels")]
        addressed = [name for name in channels if notice.address.startswith(f"{name}:")]
        return addressed or channels

    def _address_of(self, key: str) -> str:
        content = self._store.value("SELECT content FROM notices WHERE key = ?", (key,))
        return decode(content).address if content else ""

    def _save(self, source: str, notice: Notice, *, delay: float, closed: bool) -> int:
        with self._store.transaction():
            old = self._store.one("SELECT * FROM notices WHERE key = ?", (notice.key,))
            if old is None:
                notice_id = self._add(source, notice, delay, closed)
            else:
                notice_id = int(old["id"])
                earlier = decode(old["content"])
                if notice == earlier and closed == bool(old["closed"]):
                    return notice_id
                self._revise(notice_id, notice, closed)
                if notice.address != earlier.address and not closed:
                    self._queue(notice_id, notice, due=0)
            for button in (button for row in notice.buttons for button in row):
                self._store.execute(
                    "INSERT OR IGNORE INTO buttons VALUES (?, ?, ?, ?, ?)",
                    (button.token, notice_id, button.plugin, button.action, button.id),
                )
            self._store.after_commit(self.changed.ring)
        return notice_id

    def _add(self, source: str, notice: Notice, delay: float, closed: bool) -> int:
        now = self._clock()
        notice_id = self._store.insert(
            "notices",
            key=notice.key,
            source=source,
            created=now,
            not_before=now + delay,
            priority=notice.priority,
            closed=closed,
            content=_encode(notice),
        )
        if not closed:
            self._queue(notice_id, notice, due=now + delay if delay else 0)
        posted = NoticePosted(author=source, priority=notice.priority, title=notice.title)
        self._events.emit("notices", posted, str(notice_id), conversation=notice.conversation)
        return notice_id

    def _queue(self, notice_id: int, notice: Notice, *, due: float) -> None:
        """Queue it for those of its channels that do not have it yet."""
        for channel in self.channels_for(notice):
            self._store.execute(
                "INSERT OR IGNORE INTO deliveries (notice, channel, due, rank) VALUES (?, ?, ?, ?)",
                (notice_id, channel, due, RANKS[notice.priority]),
            )

    def _revise(self, notice_id: int, notice: Notice, closed: bool) -> None:
        self._store.execute(
            "UPDATE notices SET content = ?, closed = ?, revision = revision + 1 WHERE id = ?",
            (_encode(notice), closed, notice_id),
        )
        # A delivery that still waits keeps its place, and will show the new content. Once the
        # notice is closed, there is nothing left to wait for.
        rank = CARD_EDIT_RANK if notice.priority == "approval" else EDIT_RANK
        self._store.execute(
            "UPDATE deliveries SET due = 0, rank = ? WHERE notice = ? AND (due IS NULL OR ?)",
            (rank, notice_id, closed),
        )

    def close(self, key: str) -> None:
        """Leave a notice as it is where it was sent, and send it nowhere else."""
        with self._store.transaction():
            row = self._store.one("SELECT * FROM notices WHERE key = ? AND NOT closed", (key,))
            if row:
                self._revise(row["id"], decode(row["content"]), closed=True)
                self._store.after_commit(self.changed.ring)

    def get(self, notice_id: int) -> Notice | None:
        content = self._store.value("SELECT content FROM notices WHERE id = ?", (notice_id,))
        return decode(content) if content else None

    def open_since(self, notice_id: int) -> float | None:
        """When it was posted. None once it is closed."""
        sql = "SELECT created FROM notices WHERE id = ? AND NOT closed"
        created: float | None = self._store.value(sql, (notice_id,))
        return created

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

    def open_cards(self) -> dict[int, str]:
        """By id, the key of each card that still waits for a decision. The oldest is first."""
        rows = self._store.all(
            "SELECT id, key FROM notices WHERE priority = 'approval' AND NOT closed ORDER BY id"
        )
        return {row["id"]: row["key"] for row in rows}

    def depths(self) -> dict[str, int]:
        """By channel, how many messages and edits wait to go out."""
        waiting = "SELECT count(*) FROM deliveries WHERE channel = name AND due IS NOT NULL"
        rows = self._store.all(f"SELECT name, ({waiting}) AS depth FROM channels")
        return {row["name"]: row["depth"] for row in rows}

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
                "WHERE notice = notices.id AND due = not_before AND due > ? AND rank = ?",
                (now, RANKS["approval"]),
            )
            self._store.after_commit(self.changed.ring)

    def send_again(self, key: str, *, silent: bool = False) -> None:
        """Send a new copy of a notice. The earlier copies keep working."""
        rank = RANKS["reply" if silent else "approval"]
        with self._store.transaction():
            row = self._store.one("SELECT id, content FROM notices WHERE key = ?", (key,))
            if row is None:
                return
            self._store.execute("UPDATE notices SET rings = rings + 1 WHERE key = ?", (key,))
            for channel in self.channels_for(decode(row["content"])):
                self._store.execute(
                    "INSERT INTO deliveries (notice, channel, due, rank) VALUES (?, ?, 0, ?) "
                    "ON CONFLICT DO UPDATE SET due = 0, rank = excluded.rank",
                    (row["id"], channel, rank),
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
        after_an_edit: bool = False,
    ) -> None:
        """Report a fault in one message, until `recovered`. A new cause changes that message.

        `after_an_edit` of the owner's, a new cause gets a new message: they think it is mended.
        """
        key = _incident_key(source, name)
        mark = fingerprint(title, text)
        last_mark, _, notice_key = (self._store.get(key) or "").partition(" ")
        if last_mark == mark:
            return
        if after_an_edit or not notice_key:
            notice_key = new_id(16)
        log.warning(title, source=source, cause=text)
        with self._store.transaction():
            self._store.put(key, f"{mark} {notice_key}")
            self._events.emit(source, Problem(title=title, cause=text), name)
            self.post(source, Notice(key=notice_key, title=title, text=text, priority=priority))

    def recovered(self, source: str, name: str, title: str = "") -> None:
        """End an incident, if there is one. With a title, the owner is told."""
        key = _incident_key(source, name)
        if self._store.get(key) is None:
            return
        with self._store.transaction():
            self._store.put(key, None)
            self._events.emit(source, Recovered(), name)
            if title:
                self.post(source, Notice(title=title))


def _incident_key(source: str, name: str) -> str:
    return f"incident:{source}:{name}"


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


def _encode(notice: Notice) -> str:
    return json.dumps(asdict(notice))


def decode(content: str) -> Notice:
    values: dict[str, Any] = json.loads(content)
    values["buttons"] = tuple(tuple(Button(**b) for b in row) for row in values["buttons"])
    values["on_reply"] = values["on_reply"] and Button(**values["on_reply"])
    return Notice(**values)
