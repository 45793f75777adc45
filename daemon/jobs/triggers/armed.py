"""Keeps a timer or a watch for each job that is not paused, and starts a run when one fires."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from daemon.base.clock import Bell, Clock
from daemon.base.home import Home
from daemon.base.tasks import TaskSet
from daemon.base.text import span
from daemon.config.model import Live
from daemon.jobs.actions import Actions
from daemon.jobs.model import Job
from daemon.jobs.records import Ending, Records
from daemon.jobs.runner import Runner
from daemon.jobs.table import JobTable
from daemon.jobs.triggers.schedule import owed
from daemon.notices.board import Notices
from daemon.notices.model import Button, Notice
from daemon.store.database import Store

if TYPE_CHECKING:
    from daemon.jobs.triggers.timers import Timers

# Runs a named chore, and starts it again whenever it fails.
KeepGoing = Callable[[str, Callable[[], Awaitable[object]]], Awaitable[None]]

MOST_UNHEARD = 10
RETRY = 2.0  # while the database cannot be written


class Triggers:
    """The timers and watches of all jobs. `jobs` is the live set, which its owner changes.

    The owner calls `arm` after each such change. `pause` pauses a job whose watch has to stop.
    """

    def __init__(
        self,
        *,
        jobs: Mapping[str, Job],
        table: JobTable,
        pause: Callable[[str], object],
        home: Home,
        store: Store,
        notices: Notices,
        records: Records,
        actions: Actions,
        runner: Runner,
        keep_going: KeepGoing,
        live: Live,
        clock: Clock,
    ) -> None:
        self._jobs = jobs
        self._table = table
        self._pause = pause
        self._home = home
        self._store = store
        self._notices = notices
        self._records = records
        self._actions = actions
        self._runner = runner
        self._keep_going = keep_going
        self._live = live
        self._clock = clock
        self._watches = _Watches()
        self._timers: Timers | None = None
        self.changed = Bell(clock)

    async def close(self) -> None:
        if self._timers:
            self._timers.close()
        await self._watches.close()

    def arm(self, name: str) -> None:
        """Make the trigger match the job as it is now: there or gone, paused or not."""
        if self._timers:
            self._timers.clear(name)
        self._watches.stop(name)
        job = self._jobs.get(name)
        stored = self._table.find(name)
        if job and stored and not stored.paused:
            if job.schedule:
                self._started_timers().set(name, job.schedule, stored.cursor)
            else:
                self._watches.start(name, self._watch(job))
        self.changed.ring()

    def _started_timers(self) -> "Timers":
        if self._timers is None:
            # Imported late, since a daemon with no timed job needs no scheduler.
            from daemon.jobs.triggers.timers import Timers

            self._timers = Timers(self._due, self._clock)
        return self._timers

    async def keep_time(self) -> None:
        """Set the timers anew when the clock is put back. The claims keep runs from doubling."""
        while self._timers is None:
            await self.changed.wait()
        while True:
            await self._timers.until_clock_goes_back()
            self._table.rewind_cursors()
            for name in [name for name, job in self._jobs.items() if job.schedule]:
                self.arm(name)

    def _due(self, name: str) -> None:
        """The job's timer has fired: claim what is owed since its cursor."""
        job = self._jobs.get(name)
        stored = self._table.find(name)
        if job is None or job.schedule is None or stored is None or stored.paused:
            return
        now = self._clock()
        debt = owed(job.schedule, stored.cursor, now, job.spec.lateness)
        try:
            with self._store.transaction():
                self._table.set_cursor(name, max(now, stored.cursor))
                if debt.missed:
                    run = self._records.claim(name, job.spec.action, "time", debt.missed, [])
                    if run:
                        self.missed(job, run, debt.missed)
                if debt.due and not self._is_unheard(job):
                    self._runner.submit(job, "time", debt.due)
        except sqlite3.OperationalError:  # nothing was claimed, so it is still owed
            asyncio.get_running_loop().call_later(RETRY, self._due, name)

    def _is_unheard(self, job: Job) -> bool:
        """An agent that has stopped reading must not fill the log with skipped messages."""
        if not self._actions.unread(job):
            return False
        recent = self._records.history(job.name, MOST_UNHEARD)
        return len(recent) == MOST_UNHEARD and all(run.state == "skipped" for run in recent)

    def missed(self, job: Job, run: str, due: float) -> None:
        when = datetime.fromtimestamp(due, self._live.core.zone).strftime("%a %d %b %Y %H:%M")
        reason = f"It was due {when}, and may start only {span(job.spec.lateness)} late."
        with self._store.transaction():
            self._records.end(run, Ending("missed", reason))
            if job.origin != "agent":
                buttons = ((Button("Run now", "run", job.name),),)
                notice = Notice(title=f"Job {job.name} was missed", text=reason, buttons=buttons)
                self._notices.post("jobs", notice)

    async def _watch(self, job: Job) -> None:
        # Imported late, since a daemon with no watch needs no file observer.
        from daemon.jobs.triggers.watcher import Watcher

        def follow() -> Awaitable[None]:
            pause = partial(self._pause_watch, job)
            return Watcher(
                job, self._home, self._store, self._runner, self._notices, pause
            ).follow()

        await self._keep_going(f"watch the files of job {job.name}", follow)

    def _pause_watch(self, job: Job, why: str) -> None:
        notice = Notice(
            title=f"Job {job.name} is paused",
            text=why,
            priority="important",
            buttons=((Button("Resume", "resume", job.name),),),
        )
        with self._store.transaction():
            self._pause(job.name)
            self._notices.post("jobs", notice)


class _Watches:
    """Owns the task of each job that watches files, also while a stopped one winds down."""

    def __init__(self) -> None:
        self._by_job: dict[str, asyncio.Task[None]] = {}
        self._tasks = TaskSet()

    def start(self, job: str, watch: Coroutine[None, None, None]) -> None:
        self._by_job[job] = self._tasks.start(watch)

    def stop(self, job: str) -> None:
        if task := self._by_job.pop(job, None):
            task.cancel()

    async def close(self) -> None:
        for job in list(self._by_job):
            self.stop(job)
        await self._tasks.wait()
