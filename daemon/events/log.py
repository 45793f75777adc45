"""Stores events and hands them to subscribers once they are committed."""

import json
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from daemon.base.clock import Clock
from daemon.base.masking import mask_data
from daemon.events.data import EventData, EventName
from daemon.events.model import Event, select_events
from daemon.store.database import Store

_PAGE = 1000


class Events:
    """The log of every transition.

    An event is written in the transaction that makes its change, so neither can exist without the
    other. Subscribers hear of it only after the commit, in the order of the log.
    """

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._subscribers: list[Callable[[Event], object]] = []
        self._undelivered: deque[Event] = deque()
        self._delivering = False
        self.sentinels: set[str] = set()

    def emit(
        self,
        source: str,
        event: str | EventData,
        subject: str | None,
        before: str | None = None,
        after: str | None = None,
        /,
        *,
        conversation: str | None = None,
        shadow: bool = False,
        **detail: Any,
    ) -> None:
        """Record a transition, in the transaction that makes it.

        Give a typed record, or a name with the detail as keywords.
        """
        if isinstance(event, EventData):
            detail = event.to_detail() | detail
            event = event.name_at(source)
        now = self._clock()
        detail = mask_data(detail)
        origin = (now, source, event, subject, before, after, shadow, source in self.sentinels)
        with self._store.transaction():
            cursor = self._store.execute(
                "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*origin, conversation, json.dumps(detail)),
            )
            stored = Event(
                seq=cursor.lastrowid or 0,
                ts=now,
                source=source,
                event=event,
                subject=subject,
                before=before,
                after=after,
                shadow=shadow,
                conversation=conversation,
                detail=detail,
            )
            self._store.after_commit(lambda: self._deliver(stored))

    def subscribe(self, subscriber: Callable[[Event], object]) -> Callable[[], None]:
        """Returns the function that unsubscribes."""
        self._subscribers.append(subscriber)
        return lambda: self._subscribers.remove(subscriber)

    def last_seq(self) -> int:
        return int(self._store.value("SELECT max(seq) FROM events") or 0)

    async def history(
        self,
        *,
        since: float,
        until: float | None = None,
        names: Sequence[EventName] = (),
        conversation: str | None = None,
    ) -> AsyncIterator[Event]:
        """Stored events, oldest first, read a page at a time off the event loop."""
        sql, values = select_events(
            names=names, since=since, until=until, conversation=conversation
        )
        found = await self._store.read(sql.replace("SELECT *", "SELECT seq"), values)
        for start in range(0, len(found), _PAGE):
            page = json.dumps([row[0] for row in found[start : start + _PAGE]])
            for row in await self._store.read(
                "SELECT * FROM events WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq",
                (page,),
            ):
                yield Event.from_row(row)

    def _deliver(self, event: Event) -> None:
        self._undelivered.append(event)
        if self._delivering:
            return  # a subscriber emitted it; it goes out after the event being delivered
        self._delivering = True
        try:
            while self._undelivered:
                event = self._undelivered.popleft()
                for subscriber in tuple(self._subscribers):
                    subscriber(event)
        finally:
            self._delivering = False
