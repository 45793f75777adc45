"""Keeps a hook waiting: for a person's answer, for the end of a pause, or for the owner's words."""

import asyncio
import contextlib
import math
import sqlite3

from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Approval
from daemon.base.clock import Bell, Clock
from daemon.config.model import Live
from daemon.conversations.inbox import Inbox
from daemon.conversations.model import Conversation
from daemon.conversations.registry import Conversations
from daemon.gate.desk import Desk
from daemon.gate.model import HookConnection, StillWaiting
from daemon.gate.waiting_hooks import WaitingHooks

POLL = 25.0  # below the idle limit of common proxies


class Holding:
    def __init__(
        self,
        approvals: Approvals,
        presence: WaitingHooks,
        conversations: Conversations,
        inbox: Inbox,
        desk: Desk,
        live: Live,
        clock: Clock,
    ) -> None:
        self._approvals, self._presence, self._conversations = approvals, presence, conversations
        self._inbox, self._desk, self._live, self._clock = inbox, desk, live, clock

    def patience(self, line: HookConnection, wanted: float) -> float:
        """How long to hold, so that the answer is a deny and not the hook's own time-out."""
        if line.left is None:
            return wanted
        return min(wanted, line.left - min(line.left / 4, 5))

    async def for_person(
        self, approval: Approval, line: HookConnection, *, gives_way: bool
    ) -> Approval:
        """The approval once it is settled. It is still pending if the hook should give way."""
        poll_ends = self._poll_ends(line)
        try:
            with self._presence.attend(approval):
                while (approval := self._approvals.get(approval.id)).status == "pending":
                    until = math.inf
                    if gives_way and not self._desk.away:
                        until = approval.created + self._live.core.approvals.desk_hold
                        if self._clock() >= until:
                            break
                    await self._nap(self._approvals.bell(approval.id), until, poll_ends)
        except asyncio.CancelledError:
            with contextlib.suppress(sqlite3.Error):
                self._presence.dropped(approval)
            raise
        return approval

    async def while_paused(self, line: HookConnection) -> bool:
        """False if the pause outlasts the hook."""
        poll_ends = self._poll_ends(line)
        longest = self._live.core.approvals.timeout if line.left is None else math.inf
        until = self._clock() + self.patience(line, longest)
        while self._desk.paused:
            if self._clock() >= until or (line.left is not None and line.left <= 5):
                return False
            await self._nap(self._desk.changed, until, poll_ends)
        return True

    async def for_owners_word(self, who: Conversation, line: HookConnection) -> str:
        """Wait beside an agent that has stopped. Empty once it works again, ends, or time is up."""
        poll_ends = self._poll_ends(line)
        until = self._clock() + self.patience(line, self._live.core.approvals.timeout)
        while self._clock() < until and self._conversations.get(who.id).state == "idle":
            if self._inbox.has_word_from_owner(who.id):
                return self._inbox.take(who.id)
            await self._nap(self._inbox.changed, until, poll_ends)
        return ""

    def _poll_ends(self, line: HookConnection) -> float:
        if not line.request:
            return math.inf  # a plain HTTP hook cannot come back, so it is held in one piece
        # The first reply is immediate. It tells the client that from now on it must retry.
        return self._clock() + POLL if line.polling else 0

    async def _nap(self, bell: Bell, until: float, poll_ends: float) -> None:
        now = self._clock()
        if now >= poll_ends or now < poll_ends - 2 * POLL < math.inf:  # or the clock went back
            raise StillWaiting
        await bell.wait(min(until, poll_ends))
