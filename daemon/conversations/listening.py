"""Which agents that have stopped can be woken."""

import contextlib
from collections import Counter
from collections.abc import Iterator

from daemon.base.clock import Clock

BETWEEN_POLLS = 10.0  # how long a hook that was told to ask again may take to do so


class Listening:
    """The conversations beside which a hook waits for the owner's word."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.agents: set[str] = set()  # those that have such a hook at all
        self._hooks: Counter[str] = Counter()
        self._due_back: dict[str, float] = {}

    @contextlib.contextmanager
    def beside(self, conversation: str) -> Iterator[None]:
        """For the time of one poll."""
        self._due_back.pop(conversation, None)
        self._hooks[conversation] += 1
        try:
            yield
        finally:
            self._hooks -= Counter([conversation])

    def will_return(self, conversation: str) -> None:
        self._due_back[conversation] = self._clock() + BETWEEN_POLLS

    def has(self, conversation: str) -> bool:
        return conversation in self._hooks or self._clock() < self._due_back.get(conversation, 0)
