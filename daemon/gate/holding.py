"""Keeps a hook waiting: for a person's answer, for the end of a pause, or for the owner's words.

The hook client waits in polls. When one is over, `StillWaiting` rises to the server, which replies
202, and the client sends the same request again.
"""

import asyncio
import contextlib
import math
import sqlite3
from dataclasses import dataclass

from daemon.approvals.ledger import Approvals
from daemon.approvals.model import PUT_OFF_FOR, Approval
from daemon.base.clock import Bell, Clock
from daemon.config.model import Live
from daemon.conversations.inbox import Inbox
from daemon.conversations.model import Conversation
from daemon.conversations.registry import Conversations
from daemon.gate.desk import Desk
from daemon.gate.model import HookConnection, StillWaiting
from daemon.gate.waiting_hooks import WaitingHooks

POLL = 25.0  # below the idle limit of common proxies
MARGIN = 5.0  # an answer is sent this long before the hook would give up


@dataclass(kw_only=True)
class Holding:
    """Each wait looks at stored state, sleeps until a bell rings, and looks again."""

    approvals: Approvals
    waiting_hooks: WaitingHooks
    conversations: Conversations
    inbox: Inbox
    desk: Desk
    live: Live
    clock: Clock

    def patience(self, connection: HookConnection, wanted: float) -> float:
        """How long to hold, so that the answer is a deny and not the hook's own time-out."""
        if connection.left is None:
            return wanted
        margin = min(connection.left / 4, MARGIN)
        return min(wanted, connection.left - margin)

    async def for_person(
        self, approval: Approval, connection: HookConnection, *, gives_way: bool
    ) -> Approval:
        """The approval once it is settled or put off, or the hook should give way."""
        poll_ends = self._poll_ends(connection)
        try:
            with self.waiting_hooks.connected(approval):
                while (approval := self.approvals.get(approval.id)).status == "pending":
                    if approval.put_off:
                        break
                    give_way_at = math.inf
                    if gives_way and not self.desk.away:
                        give_way_at = approval.created + self.live.core.approvals.desk_hold
                    if self.clock() >= give_way_at:
                        break
                    await self._sleep(self.approvals.bell(approval.id), give_way_at, poll_ends)
        except asyncio.CancelledError:  # the hook has closed its connection
            with contextlib.suppress(sqlite3.Error):
                self.waiting_hooks.dropped(approval)
            raise
        return approval

    async def while_paused(self, connection: HookConnection) -> bool:
        """False if the pause outlasts the hook."""
        poll_ends = self._poll_ends(connection)
        # A hook that says when it gives up is held for as long as it can wait.
        longest = self.live.core.approvals.timeout if connection.left is None else math.inf
        until = self.clock() + self.patience(connection, longest)
        is_nearly_over = connection.left is not None and connection.left <= MARGIN
        while self.desk.paused:
            if is_nearly_over or self.clock() >= until:
                return False
            await self._sleep(self.desk.changed, until, poll_ends)
        return True

    async def for_owners_word(self, who: Conversation, connection: HookConnection) -> str:
        """Wait beside an agent that has stopped. Empty once it works again, ends, or time is up."""
        poll_ends = self._poll_ends(connection)
        longest = self.live.core.approvals.timeout
        if any(each.conversation == who.id for each in self.approvals.pending_put_off()):
            longest = max(longest, PUT_OFF_FOR)  # its answer is to wake the agent
        until = self.clock() + self.patience(connection, longest)
        with self.inbox.listening.beside(who.id):
            while self.clock() < until and self.conversations.get(who.id).state == "idle":
                if self.inbox.has_word_from_owner(who.id):
                    return self.inbox.take(who.id)
                try:
                    await self._sleep(self.inbox.changed, until, poll_ends)
                except StillWaiting:
                    self.inbox.listening.will_return(who.id)
                    raise
        return ""

    def _poll_ends(self, connection: HookConnection) -> float:
        if not connection.request:
            return math.inf  # a plain HTTP hook cannot come back, so it is held in one piece
        if not connection.polling:
            return 0  # the first reply is immediate: it tells the client that it must now retry
        return self.clock() + POLL

    async def _sleep(self, bell: Bell, until: float, poll_ends: float) -> None:
        """Until the bell rings or the time has come. Raises StillWaiting once the poll is over."""
        now = self.clock()
        clock_went_back = math.isfinite(poll_ends) and poll_ends - now > 2 * POLL
        if now >= poll_ends or clock_went_back:
            raise StillWaiting
        await bell.wait(min(until, poll_ends))
