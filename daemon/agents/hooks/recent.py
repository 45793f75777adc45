"""What a bridge remembers of sessions, which often end without a word."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

V = TypeVar("V")


class Recent(Generic[V]):
    """A value for each key. Beyond `most` of them, the one that was used longest ago is dropped."""

    def __init__(self, new: Callable[[], V], most: int = 1000) -> None:
        self._new = new
        self._most = most
        self._values: dict[Hashable, V] = {}

    def __getitem__(self, key: Hashable) -> V:
        """A key that is not known gets a new value."""
        value = self._values[key] if key in self._values else self._new()
        self[key] = value
        return value

    def __setitem__(self, key: Hashable, value: V) -> None:
        self._values.pop(key, None)
        self._values[key] = value
        if len(self._values) > self._most:
            del self._values[next(iter(self._values))]
