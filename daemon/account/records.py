"""What is stored of one conversation. Each query walks an index, and only as far as it returns."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from daemon.approvals.model import Approval
from daemon.budget.queries import Cost
from daemon.conversations.inbox import InboxEntry
from daemon.events.data import EventData
from daemon.events.model import Event
from daemon.store.database import Parameters, Row

Query = Callable[[str, Parameters], list[Row]]

END = 2**62  # after every event, and every moment

_OF_KIND = "FROM events WHERE conversation = ? AND event = ? AND seq > ? AND seq < ?"
_AMONG = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Records:
    """`after` and `before` are numbers of events, and are themselves left out."""

    query: Query
    conversation: str

    def newest(
        self, kind: type[EventData], limit: int, after: int = 0, before: int = END
    ) -> list[Event]:
        """Oldest first."""
        sql = f"SELECT * {_OF_KIND} ORDER BY seq DESC LIMIT ?"
        return self._events(sql, self.conversation, kind.event, after, before, limit)[::-1]

    def last(self, kind: type[EventData], after: int = 0, before: int = END) -> Event | None:
        return next(iter(self.newest(kind, 1, after, before)), None)

    def first(self, kind: type[EventData], after: int = 0, before: int = END) -> Event | None:
        sql = f"SELECT * {_OF_KIND} ORDER BY seq LIMIT 1"
        return next(iter(self._events(sql, self.conversation, kind.event, after, before)), None)

    def count(self, kind: type[EventData], after: int, before: int) -> int:
        values = (self.conversation, kind.event, after, before)
        return int(self.query(f"SELECT count(*) {_OF_KIND}", values)[0][0])

    def start_of_turn(self, number: int) -> Event | None:
        """Of that turn or, if its start is not on record, of the first one after it."""
        sql = (
            "SELECT * FROM events WHERE event = 'turn.started' AND conversation = ? "
            "AND json_extract(detail, '$.turn') >= ? "
            "ORDER BY json_extract(detail, '$.turn') LIMIT 1"
        )
        return next(iter(self._events(sql, self.conversation, number)), None)

    def sequels(self, calls: Sequence[int]) -> list[Event]:
        """What became of these calls: their results, and the events that name their approvals."""
        # Left to choose, SQLite walks all results by their name once it is given a dozen calls.
        index = "INDEXED BY events_by_call" if self._is_migrated else ""
        sql = (
            f"SELECT * FROM events {index} WHERE event IN "
            "('call.finished', 'call.blocked', 'approval.requested', 'approval.decided') "
            f"AND json_extract(detail, '$.call') IN ({', '.join('?' * len(calls))}) "
            "AND conversation = ? ORDER BY seq"
        )
        return self._events(sql, *calls, self.conversation) if calls else []

    def still_open(self, calls: Sequence[int]) -> set[int]:
        rows = self.query(f"SELECT id FROM calls WHERE id {_AMONG}", (json.dumps(calls),))
        return {row["id"] for row in rows}

    def has_dialog_open(self) -> bool:
        sql = "SELECT 1 FROM conversations WHERE id = ? AND state = 'waiting'"
        return bool(self.query(sql, (self.conversation,)))

    def approvals(self, ids: Sequence[str]) -> dict[str, Approval]:
        sql = f"SELECT * FROM {self._approvals} WHERE id {_AMONG}"
        rows = self.query(sql, (json.dumps(ids),))
        return {row["id"]: Approval.from_row(row) for row in rows}

    def pending(self) -> dict[str, bool]:
        """The ids of its pending approvals, each with whether it is put off."""
        sql = (
            f"SELECT id, put_off FROM {self._approvals} "
            "WHERE status = 'pending' AND conversation = ?"
        )
        return {row["id"]: bool(row["put_off"]) for row in self.query(sql, (self.conversation,))}

    def cost(self, since: float = 0, until: float = END) -> Cost:
        sql = (
            "SELECT total(usd), max(guessed) FROM ledger "
            "WHERE conversation = ? AND at >= ? AND at < ?"
        )
        ((usd, guessed),) = self.query(sql, (self.conversation, since, until))
        return Cost(usd=round(usd, 6), estimated=bool(guessed))

    def whole_text(self, event: Event) -> tuple[str, int] | None:
        """The text of which the event has the beginning, with its length before any cut."""
        if not self._is_migrated:
            return None
        rows = self.query("SELECT text, length FROM texts WHERE seq = ?", (event.seq,))
        return (rows[0]["text"], rows[0]["length"]) if rows else None

    def masked_text(self, entry: InboxEntry) -> str:
        """As masked when it came, with the secrets known then. Empty if that is not kept."""
        sql = (
            "SELECT * FROM events WHERE event = 'inbox.queued' AND ts BETWEEN ?1 AND ?1 + 60 "
            "AND subject = ?2 LIMIT 1"
        )
        queued = self._events(sql, entry.created, str(entry.id))
        kept = self.whole_text(queued[0]) if queued else None
        return kept[0] if kept else ""

    def delivered(self, after: int, before: int, limit: int) -> list[InboxEntry]:
        """The owner's newest messages that the agent got in this stretch, oldest first."""
        sql = (
            f"SELECT * FROM inbox WHERE id IN (SELECT CAST(subject AS INT) {_OF_KIND} "
            "AND json_extract(detail, '$.origin') = 'owner' ORDER BY seq DESC LIMIT ?) ORDER BY id"
        )
        values = (self.conversation, "inbox.delivered", after, before, limit)
        return [InboxEntry(**row) for row in self.query(sql, values)]

    def queued(self) -> list[InboxEntry]:
        sql = (
            "SELECT * FROM inbox WHERE conversation = ? AND delivered IS NULL "
            "AND origin = 'owner' ORDER BY id"
        )
        return [InboxEntry(**row) for row in self.query(sql, (self.conversation,))]

    @cached_property
    def _is_migrated(self) -> bool:
        """`export` also reads a database that no daemon has brought up to date."""
        return bool(self.query("SELECT 1 FROM pragma_table_info('texts')", ()))

    @property
    def _approvals(self) -> str:
        """The table, with the column that the first release lacked."""
        sql = "SELECT 1 FROM pragma_table_info('approvals') WHERE name = 'put_off'"
        is_complete = self._is_migrated or self.query(sql, ())
        return "approvals" if is_complete else "(SELECT *, 0 AS put_off FROM approvals)"

    def _events(self, sql: str, *values: object) -> list[Event]:
        return [Event.from_row(row) for row in self.query(sql, values)]
