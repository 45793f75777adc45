"""Words that wait until the owner has said where they are to go."""

from dataclasses import asdict
from typing import Any

from daemon.base.text import new_id
from daemon.notices.model import Words
from daemon.store.database import Store

MOST_HELD = 50
_HELD = "held-words"  # the key of a fact: by id, oldest first


class HeldWords:
    """They are stored, so they outlast a restart, and are given out once."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def hold(self, words: Words) -> str:
        held_id = new_id(12)
        entries = [*self._all().items(), (held_id, asdict(words))]
        self._store.put(_HELD, dict(entries[-MOST_HELD:]))
        return held_id

    def take(self, held_id: str) -> Words | None:
        held = self._all()
        found = held.pop(held_id, None)
        self._store.put(_HELD, held or None)
        return Words(**found) if found else None

    def _all(self) -> dict[str, dict[str, Any]]:
        return self._store.get(_HELD) or {}
