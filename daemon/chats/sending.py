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


class Sender:
    """Makes one call at a time, and waits when the service fails or asks for a pause.

    A chore is a call that nobody waits for, such as a new menu. Chores are `gap` seconds apart, so
    that they do not use up the rate limit that a card needs.
    """

    def __init__(
        self, context: Context[Any], records: Records[Any], health: Health, gap: float
    ) -> None:
        self._context = context
        self._outbox = context.outbox()
        self._records = records
        self._health = health
        self._service = health.service
        self._refusals = Refusals(context, health)
        self._gap = gap
        self._chores: dict[object, Chore] = {}
        self._chores_at = time.monotonic() + min(gap, 1)
        self._failures = 0
        self._chore_failures = 0
        self._idle: asyncio.Timeout | None = None  # ends the present wait for the outbox
        self._recorded = asyncio.Event()  # clear while what is being sent is worth waiting for
        self._recorded.set()
        self.busy = asyncio.Lock()  # held while a delivery is on its way
        self.may_send = asyncio.Event()  # a bridge clears it to keep everything queued
        self.may_send.set()

    def later(self, key: object, chore: Chore) -> None:
        """Queue a chore. It replaces one with the same key."""
        self._chores[key] = chore
        if self._idle and not self._idle.expired():
            self._idle.reschedule(self._chores_at)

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
            async with asyncio.timeout_at(self._chores_at if self._chores else None) as self._idle:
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
                return await self._failed(delivery, self._service.read(error))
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
        key = next(iter(self._chores))
        chore = self._chores.pop(key)
        pause = self._gap
        try:
            await chore()
            self._chore_failures = 0
        except self._service.error as error:
            fault = self._service.read(error)
            if not (fault.is_final or fault.is_closed):
                self._chores.setdefault(key, chore)
                self._chore_failures += 1
                pause = max(pause, fault.pause(self._chore_failures))
            if self._chore_failures <= 1 or fault.trouble.state == "limited":
                self._context.log.warning("a cosmetic call failed", cause=fault.cause, pause=pause)
        self._chores_at = time.monotonic() + pause
