"""One channel's durable queue. The core says what goes next; the channel only sends it."""

from daemon.base.clock import Clock
from daemon.config.model import Live
from daemon.notices.board import EDIT_RANK, RANKS, Notices, decode
from daemon.notices.model import Delivery, Priority
from daemon.notices.timing import BURST, burst_kind, is_silent, quiet_until
from daemon.store.database import Row, Store

CATCH_UP = 600.0  # a channel that is new also gets the notices of this many seconds before
_QUIET_RECHECK = 60.0  # how often to look whether the quiet hours are over


class Outbox:
    """What one channel has yet to show, most urgent first.

    It decides the order, holds routine notices back in quiet hours, and says which messages make
    a sound. A delivery stays queued, also across a restart, until the channel calls `done`.
    """

    def __init__(
        self, channel: str, store: Store, notices: Notices, live: Live, clock: Clock
    ) -> None:
        self._channel = channel
        self._store = store
        self._notices = notices
        self._live = live
        self._clock = clock
        self._burst_ends: dict[str, float] = {}

    def open(self) -> None:
        """Have notices queued for this channel, also while it is down, until `close`."""
        with self._store.transaction():
            added = self._store.execute(
                "INSERT OR IGNORE INTO channels VALUES (?)", (self._channel,)
            )
            if added.rowcount:
                self._catch_up()
            else:
                self._retry_postponed_cards()

    def _catch_up(self) -> None:
        rows = self._store.all(
            "SELECT * FROM notices WHERE NOT closed AND (priority = 'approval' OR created > ?)",
            (self._clock() - CATCH_UP,),
        )
        for row in rows:
            if self._channel in self._notices.channels_for(decode(row["content"])):
                self._store.execute(
                    "INSERT INTO deliveries (notice, channel, due, rank) VALUES (?, ?, ?, ?) "
                    "ON CONFLICT DO NOTHING",
                    (row["id"], self._channel, row["not_before"], RANKS[row["priority"]]),
                )

    def _retry_postponed_cards(self) -> None:
        self._store.execute(
            "UPDATE deliveries SET due = not_before FROM notices WHERE notices.id = notice "
            "AND channel = ? AND priority = 'approval' AND due IS NOT NULL AND due > not_before",
            (self._channel,),
        )

    def look_at_cards_again(self) -> None:
        """Have each open card come once more as an edit, for a chat that may have lost its copy."""
        self._store.execute(
            "UPDATE deliveries SET due = 0 FROM notices WHERE notices.id = notice "
            "AND channel = ? AND priority = 'approval' AND NOT closed AND due IS NULL",
            (self._channel,),
        )
        self._store.after_commit(self._notices.changed.ring)

    def close(self) -> None:
        """Stop collecting notices, so that turning the channel on next month brings no flood."""
        self._store.execute("DELETE FROM channels WHERE name = ?", (self._channel,))

    def depth(self) -> int:
        return self._notices.depths().get(self._channel, 0)

    async def next(self) -> Delivery:
        """Wait for the most urgent piece of work. It stays queued until `done` is called."""
        while True:
            now = self._clock()
            core = self._live.core
            quiet = quiet_until(now, core.notices.quiet_hours, core.zone) is not None
            last_rank = EDIT_RANK if quiet else RANKS["routine"]
            row = self._store.one(
                "SELECT * FROM deliveries JOIN notices ON notices.id = notice WHERE channel = ? "
                "AND due IS NOT NULL AND due <= ? AND rank <= ? ORDER BY rank, due, notice LIMIT 1",
                (self._channel, now, last_rank),
            )
            if row is not None:
                return self._delivery(row, now, quiet)
            soonest = self._store.value(
                "SELECT min(due) FROM deliveries WHERE channel = ? AND due IS NOT NULL AND due > ?",
                (self._channel, now),
            )
            await self._notices.changed.wait(soonest or (now + _QUIET_RECHECK if quiet else None))

    def _delivery(self, row: Row, now: float, quiet: bool) -> Delivery:
        notice = decode(row["content"])
        in_burst = 0 < self._burst_ends.get(burst_kind(notice), 0) - now <= BURST
        settings = self._live.core.notices
        # A card that the owner asked to see again has the rank of a reply, and is as silent.
        priority: Priority = "reply" if row["rank"] == RANKS["reply"] else row["priority"]
        return Delivery(
            id=row["id"],
            notice=notice,
            revision=row["revision"],
            ring=row["rings"],
            fresh=row["rung"] < row["rings"] and not row["closed"],
            silent=notice.silent or is_silent(priority, settings, quiet=quiet, in_burst=in_burst),
        )

    def done(self, delivery: Delivery) -> None:
        """Call this in the transaction that stores where the message went."""
        # If the notice changed while the message was on its way, the delivery is due again.
        self._store.execute(
            "UPDATE deliveries SET rung = :ring, "
            "due = iif(revision = :revision AND rings = :ring, NULL, 0) "
            "FROM notices WHERE notices.id = notice AND notice = :id AND channel = :channel",
            {
                "ring": delivery.ring,
                "revision": delivery.revision,
                "id": delivery.id,
                "channel": self._channel,
            },
        )
        if delivery.fresh and not delivery.silent and (kind := burst_kind(delivery.notice)):
            self._burst_ends[kind] = self._clock() + BURST

    def postpone(self, delivery: Delivery, seconds: float) -> None:
        """Let the rest of the queue go first. A notice that was revised meanwhile does not wait."""
        self._store.execute(
            "UPDATE deliveries SET due = ? FROM notices "
            "WHERE notices.id = notice AND notice = ? AND channel = ? AND revision = ?",
            (self._clock() + seconds, delivery.id, self._channel, delivery.revision),
        )

    def heard(self) -> None:
        """The person has just acted, so the next approval is news again and rings."""
        self._burst_ends.pop("approval", None)
