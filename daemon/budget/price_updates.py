"""Fetches the newest price list: on command, and daily if the owner has chosen that."""

import asyncio
import ssl
from urllib.parse import urlsplit

from daemon.base.clock import Clock
from daemon.base.errors import Refusal
from daemon.base.home import Home
from daemon.base.log import logger
from daemon.base.proxies import get_through, proxy_for
from daemon.budget import price_list
from daemon.budget.service import Budget
from daemon.config.model import Live
from daemon.execution.workers import Workers, WorkFailed
from daemon.notices.board import Notices

LARGEST = 16 * 2**20
# All in seconds.
PATIENCE = 30.0
DAY = 86400.0
RETRY = 3600.0
TOLD_AFTER = 3 * 24  # failures in a row

log = logger("prices")


async def fetch(url: str) -> bytes:
    """Raises Refusal. A redirect is not followed, so no other host than the one named is asked."""
    host = urlsplit(url).hostname
    proxy = proxy_for(url)
    certificates = await asyncio.to_thread(ssl.create_default_context)
    content = bytearray()
    try:
        async with asyncio.timeout(PATIENCE), get_through(proxy, url, certificates) as reply:
            if reply.status_code != 200:
                raise Refusal(f"{host} answered {reply.status_code}")
            async for chunk in reply.aiter_bytes():
                content += chunk
                if len(content) > LARGEST:
                    raise Refusal(f"the list from {host} is larger than {LARGEST // 2**20} MiB")
    except Refusal:
        raise
    except TimeoutError:
        raise Refusal(f"{host} did not answer within {PATIENCE:g} s") from None
    except Exception as error:  # httpx passes on what its SOCKS and TLS libraries raise
        through = " through the proxy" if proxy else ""
        cause = str(error) or type(error).__name__
        raise Refusal(f"{host} cannot be reached{through} ({cause})") from None
    return bytes(content)


class DailyPrices:
    """Keeps the fetched list at most a day old, while `update_prices` is set."""

    def __init__(
        self,
        home: Home,
        budget: Budget,
        workers: Workers,
        notices: Notices,
        live: Live,
        clock: Clock,
    ) -> None:
        self._home = home
        self._budget = budget
        self._workers = workers
        self._notices = notices
        self._live = live
        self._clock = clock
        self._failures = 0
        self._due = 0.0

    async def keep_fresh(self) -> None:
        while True:
            await self.refresh_if_due()
            wanted = self._live.core.budget.update_prices
            await self._budget.changed.wait(self._due if wanted else None)

    async def refresh_if_due(self) -> None:
        settings = self._live.core.budget
        now = self._clock()
        # If it is due in more than a day, the clock has been put back, and the time is void.
        not_yet = now < self._due <= now + DAY
        if not settings.update_prices or not_yet:
            return
        fetched = await asyncio.to_thread(self._budget.lists.fetched_at)
        if fetched and fetched <= now < fetched + DAY:
            self._due = fetched + DAY
            return
        try:
            content = await fetch(settings.prices_url)
            await self._workers.run(
                price_list.store, self._home.prices, content, now, patience=PATIENCE
            )
        except (Refusal, WorkFailed) as failure:
            self._due = now + RETRY
            self._failed(str(failure))
        else:
            self._due = now + DAY
            self._failures = 0
            self._notices.recovered("budget", "prices")
            await self._budget.use_new_prices()

    def _failed(self, cause: str) -> None:
        self._failures += 1
        log.warning("prices were not refreshed", cause=cause)
        if self._failures >= TOLD_AFTER:
            title = "Prices have not been refreshed for three days"
            text = f"The last ones stay in use. The cause: {cause}."
            self._notices.incident("budget", "prices", title, text, priority="routine")
