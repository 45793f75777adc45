"""Knows which approvals have a hook connected, and gives up on hooks that stay away."""

import contextlib
from collections import Counter
from collections.abc import Iterator

from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Approval, card_key
from daemon.base.clock import Bell, Clock
from daemon.notices.board import Notices

# How long a hook may be disconnected before its agent counts as gone.
AFTER_DROP = 6.0
AFTER_RESTART = 15.0
OTHER_HOST = 900.0  # the link may be down while the agent waits on


class WaitingHooks:
    """Tells a hook that is between two polls from one whose agent has gone.

    Agents do not say when their own dialog was answered or they were killed: the hook just stops
    coming back. Its approval is then abandoned, so that no card offers what nobody waits for.
    """

    def __init__(self, approvals: Approvals, notices: Notices, clock: Clock) -> None:
        self._approvals = approvals
        self._notices = notices
        self._clock = clock
        # All three are by the approval's id.
        self._connections: Counter[str] = Counter()
        self._due_back: dict[str, float] = {}
        self._delayed_cards: set[str] = set()
        self._changed = Bell(clock)
        for approval in approvals.awaited():
            self._expect_back(approval, AFTER_RESTART)

    def is_connected(self, approval_id: str) -> bool:
        return approval_id in self._connections

    @contextlib.contextmanager
    def connected(self, approval: Approval) -> Iterator[None]:
        """A hook waits for this approval for as long as the block lasts."""
        self._connections[approval.id] += 1
        self._due_back.pop(approval.id, None)
        try:
            if approval.id in self._delayed_cards:
                self._delayed_cards.remove(approval.id)
                self._notices.send_at(card_key(approval.id), None)
            yield
        finally:
            self._connections[approval.id] -= 1
            if not self._connections[approval.id]:
                del self._connections[approval.id]
                self._expect_back(approval, AFTER_DROP)

    def dropped(self, approval: Approval) -> None:
        """Most likely it was refused at the terminal, so its card should not ring meanwhile."""
        if not approval.subject.host and not self.is_connected(approval.id):
            self._delayed_cards.add(approval.id)
            self._notices.send_at(card_key(approval.id), self._clock() + AFTER_DROP + 1)

    def turned_away(self) -> None:
        """A hook has come back, and a fault of the database hides which. So none has gone yet."""
        soonest = self._clock() + AFTER_DROP
        self._due_back = {key: max(due, soonest) for key, due in self._due_back.items()}

    def _expect_back(self, approval: Approval, window: float) -> None:
        if approval.subject.host:
            window = OTHER_HOST
        self._due_back[approval.id] = self._clock() + window
        self._changed.ring()

    async def watch(self) -> None:
        while True:
            now = self._clock()
            for approval_id in [key for key, due in self._due_back.items() if due <= now]:
                if (approval := self._approvals.get(approval_id)).delivery == "awaited":
                    reason = "answered at the terminal, or the agent has gone"
                    if approval.subject.call is None:
                        reason = "the script that asked has gone"
                    self._approvals.abandon(approval_id, "agent", reason)
                del self._due_back[approval_id]
                self._delayed_cards.discard(approval_id)
            await self._changed.wait(min(self._due_back.values(), default=None))
