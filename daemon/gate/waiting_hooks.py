"""Knows which approvals have a hook on the line, and gives up on hooks that stay away."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator

from daemon.approvals.card import card_key
from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Approval
from daemon.base.clock import Bell, Clock
from daemon.notices.board import Notices

# How long a hook may be off the line before its agent counts as gone.
AFTER_DROP = 6.0
AFTER_RESTART = 15.0
OTHER_HOST = 900.0  # the link may be down while the agent waits on


class WaitingHooks:
    def __init__(self, approvals: Approvals, notices: Notices, clock: Clock) -> None:
        self._approvals, self._notices, self._clock = approvals, notices, clock
        self._lines: Counter[str] = Counter()
        self._due_back: dict[str, float] = {}
        self._held_back: set[str] = set()
        self._changed = Bell(clock)
        for approval in approvals.awaited():
            self._expect(approval, AFTER_RESTART)

    def on_the_line(self, approval_id: str) -> bool:
        return approval_id in self._lines

    @contextlib.contextmanager
    def attend(self, approval: Approval) -> Iterator[None]:
        self._lines[approval.id] += 1
        self._due_back.pop(approval.id, None)
        try:
            if approval.id in self._held_back:
                self._held_back.remove(approval.id)
                self._notices.send_at(card_key(approval.id), None)
            yield
        finally:
            self._lines[approval.id] -= 1
            if not self._lines[approval.id]:
                del self._lines[approval.id]
                self._expect(approval, AFTER_DROP)

    def dropped(self, approval: Approval) -> None:
        """Most likely it was refused at the terminal, so its card should not ring meanwhile."""
        if not approval.subject.host and not self.on_the_line(approval.id):
            self._held_back.add(approval.id)
            self._notices.send_at(card_key(approval.id), self._clock() + AFTER_DROP + 1)

    def _expect(self, approval: Approval, window: float) -> None:
        self._due_back[approval.id] = self._clock() + (
            OTHER_HOST if approval.subject.host else window
        )
        self._changed.ring()

    async def watch(self) -> None:
        while True:
            now = self._clock()
            for approval_id in [key for key, due in self._due_back.items() if due <= now]:
                if self._approvals.get(approval_id).delivery == "awaited":
                    reason = "answered at the terminal, or the agent has gone"
                    self._approvals.abandon(approval_id, "agent", reason)
                del self._due_back[approval_id]
                self._held_back.discard(approval_id)
            soonest = min(self._due_back.values(), default=math.inf)
            await self._changed.wait(None if soonest == math.inf else soonest)
