"""The order of outgoing calls: the outbox first, and chores when it is empty."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from telegram.error import TelegramError

from bridges.telegram.errors import chat_is_closed, diagnose, is_final, pause_after
from bridges.telegram.health import Health
from bridges.telegram.settings import Settings
from daemon.base.tasks import wait_at_most
from daemon.plugin import Context, Delivery, Outbox

Chore = Callable[[], Awaitable[object]]

CHORE_GAP = 1.0
GROUP_CHORE_GAP = 6.0  # half of the 20 messages a minute that a group may get
RECORD_PATIENCE = 3.0


class Sender:
    """Makes one call at a time, and waits when Telegram fails or asks for a pause.

    A chore is a call that nobody waits for, such as a new menu. Chores are spaced out, so that they
    never use up the rate limit that a card needs.
    """

    def __init__(self, context: Context[Settings], health: Health) -> None:
        self._context = context
        self._health = health
        in_group = (context.settings.main_chat or 0) < 0
        self._gap = GROUP_CHORE_GAP if in_group else CHORE_GAP
        self._chores: dict[object, Chore] = {}
        self._chores_at = time.monotonic() + CHORE_GAP
        self._failures = 0
        self._chore_failures = 0
        self._idle: asyncio.Timeout | None = None  # ends the present wait for the outbox
        self.busy = asyncio.Lock()  # held while a delivery is on its way
        self._recorded = asyncio.Event()  # clear while what is being sent is worth waiting for
        self._recorded.set()

    def later(self, key: object, chore: Chore) -> None:
        """Queue a chore. It replaces one with the same key."""
        self._chores[key] = chore
        if self._idle and not self._idle.expired():
            self._idle.reschedule(self._chores_at)

    async def catch_up(self) -> None:
        """An answer to a message can come before Telegram has told which id that message got.

        So wait for the delivery that is on its way. One that hangs is waited for only once.
        """
        await wait_at_most(self._recorded.wait(), RECORD_PATIENCE)
        self._recorded.set()

    async def run(self, outbox: Outbox, deliver: Callable[[Delivery], Awaitable[bool]]) -> None:
        while True:
            delivery = await self._next(outbox)
            if delivery is None:
                await self._do_chore()
                continue
            try:
                async with self.busy:
                    self._recorded.clear()
                    try:
                        got_through = await deliver(delivery)
                    finally:
                        self._recorded.set()
            except TelegramError as error:
                self._failures += 1
                pause = pause_after(error, self._failures)
                self._health.failed("send", diagnose(error), pause)
                await asyncio.sleep(pause)  # then whatever is the most urgent by that time
            else:
                if got_through:
                    self._failures = 0
                    self._health.worked("send")
                await asyncio.sleep(0)  # a long run of closed cards must not hold up the daemon

    async def _next(self, outbox: Outbox) -> Delivery | None:
        """None when a chore is due and the outbox has nothing."""
        try:
            async with asyncio.timeout_at(self._chores_at if self._chores else None) as self._idle:
                return await outbox.next()
        except TimeoutError:
            return None
        finally:
            self._idle = None

    async def _do_chore(self) -> None:
        key = next(iter(self._chores))
        chore = self._chores.pop(key)
        pause = self._gap
        try:
            await chore()
            self._chore_failures = 0
        except TelegramError as error:
            if not (is_final(error) or chat_is_closed(error)):
                self._chores.setdefault(key, chore)
                self._chore_failures += 1
                pause = max(pause, pause_after(error, self._chore_failures))
            if self._chore_failures <= 1 or diagnose(error).state == "limited":
                self._context.log.warning(
                    "a cosmetic call failed", cause=error.message, pause=pause
                )
        self._chores_at = time.monotonic() + pause
