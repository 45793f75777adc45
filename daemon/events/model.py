"""One transition, and how to ask the database for some."""

import json
import sqlite3
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from daemon.base.clock import iso
from daemon.events.data import EventData, EventName, names_of

D = TypeVar("D", bound=EventData)


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """One stored transition. `of` and `read` give its detail as a typed record."""

    seq: int = 0
    ts: float
    source: str = ""
    event: str
    subject: str | None = None
    before: str | None = None
    after: str | None = None
    shadow: bool = False
    conversation: str | None = None
    detail: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Event":
        values = dict(row)
        del values["sentinel"]
        values.update(shadow=bool(row["shadow"]), detail=json.loads(row["detail"]))
        return cls(**values)

    def is_named(self, names: Container[str]) -> bool:
        """Whether its name is among these, in full or as an ending such as `.nudged`."""
        return self.event in names or self.event.removeprefix(self.source) in names

    def is_a(self, *kinds: type[EventData]) -> bool:
        return self.event in [kind.name_at(self.source) for kind in kinds]

    def of(self, kind: type[D]) -> D | None:
        """Its detail if the event is of this kind, and otherwise None."""
        return self.read(kind) if self.event == kind.name_at(self.source) else None

    def read(self, kind: type[D]) -> D:
        """Its detail, for a reader that knows the kind, or a base that several kinds share."""
        return kind.from_detail(self.detail)

    def wire(self) -> dict[str, Any]:
        """The form of a line in audit.jsonl."""
        return {
            "seq": self.seq,
            "ts": iso(self.ts),
            "source": self.source,
            "event": self.event,
            "subject": self.subject,
            "from": self.before,
            "to": self.after,
            "shadow": self.shadow,
            "conversation": self.conversation,
            "detail": self.detail,
        }


def select_events(
    *,
    names: Sequence[EventName] = (),
    since: float | None = None,
    until: float | None = None,
    conversation: str | None = None,
    after_seq: int | None = None,
    limit: int = -1,
) -> tuple[str, list[object]]:
    """SQL for the matching events, oldest first."""
    tests = {
        "ts >= ?": since,
        "ts < ?": until,
        "conversation = ?": conversation,
        "seq > ?": after_seq,
    }
    given = {test: value for test, value in tests.items() if value is not None}
    of_these_names, name_values = _named(names_of(names))
    where = [*given, of_these_names]
    # With a start time, the plus keeps SQLite from walking the whole table just to get the order.
    order = "+seq" if since is not None and after_seq is None else "seq"
    sql = f"SELECT * FROM events WHERE {' AND '.join(where)} ORDER BY {order} LIMIT ?"
    return sql, [*given.values(), *name_values, limit]


def _named(names: Sequence[str]) -> tuple[str, list[str]]:
    """The SQL test for these names, with its values. A name such as `.nudged` is any source's."""
    if not names:
        return "1", []
    whole = [name for name in names if not name.startswith(".")]
    endings = [name for name in names if name.startswith(".")]
    marks = ", ".join("?" for _ in whole)
    tests = [f"event IN ({marks})", *("event = source || ?" for _ in endings)]
    return f"({' OR '.join(tests)})", [*whole, *endings]
