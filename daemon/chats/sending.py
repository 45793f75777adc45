"""The order of outgoing calls: the outbox first, and chores when it is empty."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from daemon.base.tasks import wait_at_most
from daemon.chats.faults import Fault
from daemon.chats.health import Health
from daemon.chats.records import Records
from daemon.chats.refusals import Refusals
from daemon.notices.model import Delivery
from daemon.runtime.context import Context

Chore = Callable[[], Awaitable[object]]


@dataclass(frozen=True)
class Sent:
    """What came of a delivery."""

    got_through: bool  # the service took something: a card that was closed unsent needs no call
    record: Callable[[], object] = lambda: None  # is stored together with the delivery's end


Deliver = Callable[[Delivery], Awaitable[Sent]]

RECORD_PATIENCE = 3.0
_MERGE_WITHIN = 1.0
SCARCE_FOR = 600.0  # after a rate limit has been met


@dataclass(frozen=True)
class Pace:
    """The seconds between chores that can wait."""

    usual: float
    scarce: float


class Sender:
    """Makes one call at a time, and waits when the service fails or asks for a pause.

    A chore is a call that is no delivery. Those that nobody waits for, such as a new menu, are
    spaced out, so that they do not use up the rate limit that a card needs.
    """

    def __init__(
        self, context: Context[Any], records: Records[Any], health: Health, pace: Pace
    ) -> None:
        self._context = context
        self._outbox = context.outbox()
        self._records = records
        self._health = health
        self._service = health.service
        self._refusals = Refusals(context, health)
        self._pace = pace
        self._chores: dict[object, Chore] = {}
        self._awaited: dict[object, Chore] = {}
        self._chores_at = 0.0
        self._paused_until = 0.0  # for chores of both kinds
        self._scarce_until = 0.0
        self._failures = 0
        self._chore_failures = 0
        self._idle: asyncio.Timeout | None = None  # ends the present wait for the outbox
        self._recorded = asyncio.Event()  # clear while what is being sent is worth waiting for
        self._recorded.set()
        self.busy = asyncio.Lock()  # held while a delivery is on its way
        self.may_send = asyncio.Event()  # a bridge clears it to keep everything queued
        self.may_send.set()

    def later(self, key: object, chore: Chore) -> None:
        """Queue a chore that can wait. It replaces one with the same key."""
        if not self._chores:  # one that follows at once is merged with it
            self._chores_at = max(self._chores_at, time.monotonic() + _MERGE_WITHIN)
        self._chores[key] = chore
        self._reschedule()

    def soon(self, key: object, chore: Chore) -> None:
        """Queue one that waits only for the outbox."""
        self._awaited[key] = chore
        self._reschedule()

    def is_scarce(self) -> bool:
        """Whether the service has lately asked for a pause."""
        return time.monotonic() < self._scarce_until

    def _reschedule(self) -> None:
        if self._idle and not self._idle.expired():
            self._idle.reschedule(self._chore_due())

    def _chore_due(self) -> float | None:
        if self._awaited:
            return self._paused_until
        return max(self._paused_until, self._chores_at) if self._chores else None

    async def catch_up(self) -> None:
        """An answer to a message can come before the service has told which id that message got.

        So wait for the delivery that is on its way. One that hangs is waited for only once.
        """
        await wait_at_most(self._recorded.wait(), RECORD_PATIENCE)
        self._recorded.set()

    async def run(self, deliver: Deliver) -> None:
        """`deliver` is tried again after any error of the service's that is not final."""
        while True:
            delivery = await self._next()
            if not self.may_send.is_set():
                await self.may_send.wait()
            elif delivery is None:
                await self._do_chore()
            else:
                # Afterwards comes whatever is the most urgent by then. Even with no pause, a long
                # run of closed cards must not hold up the daemon.
                await asyncio.sleep(await self._attempt(delivery, deliver))

    async def _next(self) -> Delivery | None:
        """None when a chore is due and the outbox has nothing."""
        try:
            async with asyncio.timeout_at(self._chore_due()) as self._idle:
                return await self._outbox.next()
        except TimeoutError:
            return None
        finally:
            self._idle = None

    async def _attempt(self, delivery: Delivery, deliver: Deliver) -> float:
        """Gives the pause before the next call."""
        async with self.busy:
            self._recorded.clear()
            try:
                sent = await deliver(delivery)
                await self._records.commit(lambda: self._settle(delivery, sent))
            except self._service.error as error:
                return await self._failed(delivery, self._read(error))
            finally:
                self._recorded.set()
        if sent.got_through:
            self._failures = 0
            self._health.worked("send")
        return 0

    def _settle(self, delivery: Delivery, sent: Sent) -> None:
        sent.record()
        self._outbox.done(delivery)
        self._refusals.settled(delivery, got_through=sent.got_through)

    async def _failed(self, delivery: Delivery, fault: Fault) -> float:
        if fault.is_final:
            await self._records.commit(lambda: self._refusals.refused(delivery, fault.cause))
            return 0
        self._failures += 1
        pause = fault.pause(self._failures)
        self._health.failed("send", fault.trouble, pause)
        return pause

    async def _do_chore(self) -> None:
        queue = self._awaited or self._chores
        key = next(iter(queue))
        chore = queue.pop(key)
        try:
            await chore()
            self._chore_failures = 0
        except self._service.error as error:
            fault, pause = self._read(error), 0.0
            if not (fault.is_final or fault.is_closed):
                queue.setdefault(key, chore)
                self._chore_failures += 1
                pause = fault.pause(self._chore_failures)
                self._paused_until = time.monotonic() + pause
            if self._chore_failures <= 1 or fault.trouble.state == "limited":
                self._context.log.warning("a cosmetic call failed", cause=fault.cause, pause=pause)
        if queue is self._chores:
            gap = self._pace.scarce if self.is_scarce() else self._pace.usual
            self._chores_at = time.monotonic() + gap

    def _read(self, error: Exception) -> Fault:
        fault = self._service.read(error)
        if fault.trouble.state == "limited":
            self._scarce_until = time.monotonic() + SCARCE_FOR
        return fault
