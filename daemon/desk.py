"""The two switches that the owner holds: away, and pause."""

from daemon.clock import Bell, Clock
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.store.database import Store


class Desk:
    def __init__(self, store: Store, events: Events, notices: Notices, clock: Clock) -> None:
        self._store, self._events, self._notices, self._clock = store, events, notices, clock
        self.away_since: float | None = store.get("away")
        self.paused_since: float | None = store.get("paused")
        self.changed = Bell(clock)

    @property
    def away(self) -> bool:
        return self.away_since is not None

    @property
    def paused(self) -> bool:
        return self.paused_since is not None

    def set_away(self, away: bool, *, by: str) -> None:
        if away != self.away:
            with self._store.transaction(durable=True):
                states = ("present", "away") if away else ("away", "present")
                self._switch("away", away, "desk.away" if away else "desk.back", states, by)
                if away:
                    self._notices.hurry_approvals()

    def set_paused(self, paused: bool, *, by: str) -> None:
        if paused != self.paused:
            with self._store.transaction(durable=True):
                states = ("running", "paused") if paused else ("paused", "running")
                self._switch(
                    "paused", paused, f"desk.{'paused' if paused else 'resumed'}", states, by
                )

    def _switch(self, name: str, on: bool, event: str, states: tuple[str, str], by: str) -> None:
        since = self._clock() if on else None
        self._store.put(name, since)
        self._store.after_commit(lambda: setattr(self, f"{name}_since", since))
        self._store.after_commit(self.changed.ring)
        self._events.emit("desk", event, "desk", states[0], states[1], by=by)
