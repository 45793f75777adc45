"""So many requests for each token in any minute."""

import time
from collections import defaultdict, deque
from collections.abc import Callable

from daemon.plugin import Principal, Refusal

WINDOW = 60


class RateLimit:
    def __init__(self, most: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._most = most
        self._clock = clock
        self._admitted: defaultdict[tuple[str, str], deque[float]] = defaultdict(deque)

    def admit(self, principal: Principal) -> None:
        """A refused request does not count, so a client that keeps trying gets in again."""
        now = self._clock()
        times = self._admitted[principal.role, principal.name]
        while times and times[0] <= now - WINDOW:
            times.popleft()
        if len(times) >= self._most:
            message = f"this token has used its {self._most} mailbox requests a minute"
            raise Refusal(message, code="RATE_LIMITED", status=429)
        times.append(now)
