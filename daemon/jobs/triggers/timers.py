"""Wakes a job when it is due, with APScheduler. What is owed by then is worked out elsewhere."""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger

from daemon.base.clock import LONGEST_NAP, Clock
from daemon.jobs.triggers.schedule import Schedule


class _Trigger(BaseTrigger):  # type: ignore[misc]
    def __init__(self, schedule: Schedule, since: float) -> None:
        self._schedule = schedule
        self._since = since

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime | None:
        # From now on, not from `previous`: after a long sleep one wake-up is enough.
        moment = next(self._schedule.after(now.timestamp() if previous else self._since), None)
        return datetime.fromtimestamp(moment, UTC) if moment else None


class Timers:
    """Calls `on_due` with a job's name at each occurrence of its schedule."""

    def __init__(self, on_due: Callable[[str], object], clock: Clock) -> None:
        self._on_due = on_due
        self._clock = clock
        defaults = {"misfire_grace_time": None, "coalesce": True, "max_instances": 100}
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults=defaults)
        self._scheduler.start()

    def set(self, name: str, schedule: Schedule, since: float) -> None:
        """Wake for the occurrences after `since`; at once, if one of them has passed."""
        if next(schedule.after(since), None) is not None:
            trigger = _Trigger(schedule, since)
            self._scheduler.add_job(self._wake, trigger, (name,), id=name, replace_existing=True)

    def clear(self, name: str) -> None:
        if self._scheduler.get_job(name):
            self._scheduler.remove_job(name)

    async def _wake(self, name: str) -> None:
        self._on_due(name)

    async def until_clock_goes_back(self) -> None:
        """Return when the clock is put back.

        Until then, wake the scheduler whenever the clock has jumped ahead. Its own timer notices
        neither that nor a machine that has slept.
        """
        while True:
            offset = self._clock() - time.monotonic()
            await asyncio.sleep(LONGEST_NAP)
            drift = self._clock() - time.monotonic() - offset
            if drift < -1:
                return
            if drift > 0.05:
                self._scheduler.wakeup()

    def close(self) -> None:
        self._scheduler.shutdown(wait=False)
