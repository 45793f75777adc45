"""Which agents that have stopped can be woken, and so when the owner's words will arrive."""

import contextlib
from collections import Counter
from collections.abc import Iterator

from daemon.base.clock import Clock
from daemon.conversations.model import Conversation

BETWEEN_POLLS = 10.0  # how long a hook that was told to ask again may take to do so


class Listening:
    """The conversations beside which a hook waits for the owner's word."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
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

    def outlook(self, who: Conversation) -> str:
        """When the agent gets words that are left for it now."""
        if who.state == "working" and who.halted:
            return "It is being stopped, and gets this when it next wakes or is prompted."
        if who.state == "working":
            return "It gets this at its next step."
        if who.state == "waiting":
            return "It gets this once the dialog at its terminal is answered."
        if who.run:
            return "It gets this only if its run takes another turn."
        if who.state == "ended":
            return "It has ended, and gets this only if it is resumed."
        if self.has(who.id):
            return "That wakes it."
        return "It has stopped and cannot be woken from here. It gets this with its next prompt."
