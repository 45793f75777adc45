"""What the owner has typed, kept until a tap says what is to become of it."""

from typing import Any

from daemon.base.clock import Clock
from daemon.base.text import new_id
from daemon.store.database import Store

HELD_FOR = 86400
HELD = "held:"  # how the key of such a fact begins


class Held:
    """It is stored, so it outlasts a restart. It is given out once, and only within a day."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def put(self, fields: dict[str, Any]) -> str:
        """Gives its id, for the buttons."""
        held_id = new_id(12)
        self._store.put(HELD + held_id, {"until": self._clock() + HELD_FOR, "fields": fields})
        return held_id

    def take(self, held_id: str) -> dict[str, Any] | None:
        held = self._store.get(HELD + held_id)
        self._store.put(HELD + held_id, None)
        return held["fields"] if held and self._clock() < held["until"] else None
