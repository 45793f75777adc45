"""Reads stored events for plug-ins, off the event loop and without SQL of their own."""

import asyncio
import dataclasses
import json
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

from pydantic.alias_generators import to_camel

from daemon.events.data import EventData
from daemon.events.model import Event
from daemon.store.database import Row, Store

# What a query can test and group by, besides the fields of its kinds.
_ATTRIBUTES = ("source", "subject", "before", "after", "shadow", "conversation")
_COLUMNS = "seq, ts, source, event, subject, before, after, shadow, conversation"
_DETAIL = 9  # the position of the column that follows those
# Left to itself, SQLite may walk the index by time instead, past the events of every other name.
_BY_NAME = "events INDEXED BY events_by_name"
# What a search looks at besides the detail.
_AS_TEXT = (
    "source || ' ' || event || ' ' || ifnull(subject, '') || ' ' || ifnull(before, '') || ' ' || "
    "ifnull(after, '') || ' ' || ifnull(conversation, '')"
)

Value = str | float | bool


@dataclass(frozen=True, slots=True)
class EventGroup:
    """Events that agree in some fields. The detail of `latest` holds only those fields."""

    count: int
    latest: Event


@dataclass(frozen=True)
class SearchPage:
    events: list[Event]  # newest first
    next: int | None  # the `before` with which to go on; None at the oldest event


@dataclass(frozen=True, kw_only=True)
class EventSelection:
    """The stored events of some kinds in a stretch of time.

    `where`, `unless` and `among_newest` each return a narrower selection. Nothing is read until
    `newest`, `count` or `count_by` is awaited:

        await selection.where(verdict="ask").among_newest(10_000).count_by("tool")

    A field is named as its kind spells it, or is an attribute of `Event` such as `after`. An event
    in which it is missing or None passes neither `where` nor `unless`.
    """

    _store: Store
    _kinds: Sequence[type[EventData]]
    _names: Sequence[str]
    _since: float
    _until: float
    _tests: tuple[tuple[str, Value], ...] = ()  # SQL with one mark, and the value for it
    _among: int | None = None

    def where(self, **values: Value) -> Self:
        """Only those in which each of these fields has its value."""
        return self._tested("=", values)

    def unless(self, **values: Value) -> Self:
        """Only those in which none of these fields has its value."""
        return self._tested("!=", values)

    def among_newest(self, count: int) -> Self:
        """Look back no further than this many events, whether or not they pass the tests.

        That bounds the work of a query whose tests few events pass.
        """
        return replace(self, _among=count)

    async def newest(
        self, limit: int | None = None, *, fields: Sequence[str] | None = None
    ) -> list[Event]:
        """The newest `limit` of them, or all, in the order in which they happened.

        With `fields`, the details hold only those, which is faster where details are large.
        """
        condition, values = self._condition()
        keys = None if fields is None else self._keys(fields)
        rows = await self._store.read(
            f"SELECT {_COLUMNS}, {_detail_column(keys)} FROM events WHERE seq IN "
            f"(SELECT seq FROM {_BY_NAME} WHERE {condition} ORDER BY ts DESC LIMIT ?) ORDER BY seq",
            (*values, -1 if limit is None else limit),
        )
        return _events(rows, keys)

    async def count(self) -> int:
        condition, values = self._condition()
        rows = await self._store.read(f"SELECT count(*) FROM {_BY_NAME} WHERE {condition}", values)
        return int(rows[0][0])

    async def count_by(self, *fields: str) -> list[EventGroup]:
        """A group for each combination of values that these fields have, in no special order."""
        condition, values = self._condition()
        keys = self._keys(fields)
        groups = ", ".join(["picked", *(field for field in fields if field in _ATTRIBUTES)])
        # Beside max(), SQLite takes the plain columns from the row that has the maximum.
        rows = await self._store.read(
            f"SELECT {_COLUMNS}, {_detail_column(keys)}, count(*) AS size, max(ts) "
            f"FROM {_BY_NAME} WHERE {condition} GROUP BY {groups}",
            values,
        )
        # No limit bounds the number of groups, so they are not built on the event loop.
        return await asyncio.to_thread(_groups, rows, keys)

    def _tested(self, operator: str, values: dict[str, Value]) -> Self:
        tests = [(f"{self._column(field)} {operator} ?", value) for field, value in values.items()]
        return replace(self, _tests=(*self._tests, *tests))

    def _column(self, field: str) -> str:
        if field in _ATTRIBUTES:
            return field
        return f"json_extract(detail, '$.{self._key(field)}')"

    def _keys(self, fields: Sequence[str]) -> list[str]:
        return [self._key(field) for field in fields if field not in _ATTRIBUTES]

    def _key(self, field: str) -> str:
        """Its name in the detail. Only a declared field is accepted, so it is safe in SQL."""
        if not any(known.name == field for k in self._kinds for known in dataclasses.fields(k)):
            raise ValueError(f"none of these kinds of event has a field {field!r}")
        return to_camel(field)

    def _condition(self) -> tuple[str, list[object]]:
        stretch = f"event IN ({', '.join('?' * len(self._names))}) AND ts < ? AND ts >="
        condition = f"{stretch} ?"
        values: list[object] = [*self._names, self._until, self._since]
        if self._among is not None:
            # Start at the time of the oldest that may be looked at, which the index alone tells.
            oldest = f"SELECT ts FROM {_BY_NAME} WHERE {condition} ORDER BY ts DESC LIMIT ?, 1"
            condition = f"{stretch} coalesce(({oldest}), ?)"
            values = [*self._names, self._until, *values, self._among - 1, self._since]
        for test, value in self._tests:
            condition += f" AND {test}"
            values.append(value)
        return condition, values


class EventQueries:
    """`context.queries.events`: bounded reads of the log. `context.history` streams all of it."""

    def __init__(self, store: Store, plugins: Collection[str]) -> None:
        self._store = store
        self._plugins = plugins

    def select(
        self, *kinds: type[EventData], since: float = 0, until: float = math.inf
    ) -> EventSelection:
        """From `since` to just before `until`. A kind such as `Nudged` is every plug-in's."""
        names = {kind.event for kind in kinds if not kind.event.startswith(".")}
        names.update(kind.name_at(plugin) for kind in kinds for plugin in self._plugins)
        return EventSelection(
            _store=self._store, _kinds=kinds, _names=sorted(names), _since=since, _until=until
        )

    async def search(
        self, words: Sequence[str], *, before: int, among: int, limit: int
    ) -> SearchPage:
        """Events that contain every word, of the `among` that precede the number `before`.

        Case is ignored for ASCII letters. No index helps, and other reads queue behind this one.
        """
        condition = "seq < ? AND seq >= ?"
        values: list[object] = [before, before - among]
        for word in words:
            condition += f" AND (detail LIKE ? ESCAPE '!' OR {_AS_TEXT} LIKE ? ESCAPE '!')"
            # The detail is stored as JSON, where quotes and accents are escaped.
            values += [_containing(json.dumps(word)[1:-1]), _containing(word)]
        rows = await self._store.read(
            f"SELECT * FROM events WHERE {condition} ORDER BY seq DESC LIMIT ?", (*values, limit)
        )
        reached = rows[-1]["seq"] if len(rows) == limit else before - among
        has_older = self._store.one("SELECT 1 FROM events WHERE seq < ?", (reached,))
        return SearchPage([Event.from_row(row) for row in rows], reached if has_older else None)


def _containing(text: str) -> str:
    return "%" + re.sub(r"[%_!]", r"!\g<0>", text) + "%"


def _detail_column(keys: Sequence[str] | None) -> str:
    """SQL for the whole detail, or for a JSON array that begins with the values of these keys."""
    if keys is None:
        return "detail AS picked"
    if not keys:
        return "'[]' AS picked"
    paths = [f"'$.{key}'" for key in keys]
    if len(paths) == 1:
        paths.append(paths[0])  # json_extract answers with an array only if given several paths
    return f"json_extract(detail, {', '.join(paths)}) AS picked"


def _events(rows: Sequence[Row], keys: Sequence[str] | None) -> list[Event]:
    # One call of the parser for all rows takes a fraction of the time of a call for each.
    details = json.loads(f"[{','.join(row[_DETAIL] for row in rows)}]")
    if keys is not None:
        details = [
            {key: value for key, value in zip(keys, values, strict=False) if value is not None}
            for values in details
        ]
    return [_event(row, detail) for row, detail in zip(rows, details, strict=True)]


def _event(row: Row, detail: dict[str, object]) -> Event:
    seq, ts, source, name, subject, before, after, shadow, conversation = row[:_DETAIL]
    return Event(
        seq=seq,
        ts=ts,
        source=source,
        event=name,
        subject=subject,
        before=before,
        after=after,
        shadow=bool(shadow),
        conversation=conversation,
        detail=detail,
    )


def _groups(rows: Sequence[Row], keys: Sequence[str]) -> list[EventGroup]:
    events = _events(rows, keys)
    return [EventGroup(row["size"], event) for row, event in zip(rows, events, strict=True)]
