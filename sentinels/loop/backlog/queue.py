"""Holds the tasks in their order, and starts the next whenever there is a place."""

from collections.abc import Sequence

from daemon.base.clock import Bell
from daemon.plugin import Context, Disabled, Event, Invalid, Refusal, events
from sentinels.loop.awake import awake
from sentinels.loop.backlog import continuing, waits
from sentinels.loop.backlog.situation import situation
from sentinels.loop.backlog.waits import Entry
from sentinels.loop.driver import Driver
from sentinels.loop.journal import Journal
from sentinels.loop.model import Run
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings

MOST_QUEUED = 5000
LOOK_EVERY = 60.0

# After these, a task may be able to start or a run to take its place back.
_NEWS = (
    events.ApprovalRequested,
    events.BudgetRaised,
    events.ConfigReloaded,
    events.DeskResumed,
    events.LoopContinued,
    events.LoopEnded,
    events.LoopLanded,
    events.LoopNotLanded,
    events.LoopPaused,
    events.LoopQueued,
    events.LoopReleased,
    events.LoopResumed,
    events.PluginStarted,
    events.UsageLowered,
)


class Backlog:
    """The queue is the stored runs whose status is `queued`. A task that has to wait is passed."""

    def __init__(
        self, context: Context[Settings], records: Records, journal: Journal, driver: Driver
    ) -> None:
        self._context = context
        self._records = records
        self._journal = journal
        self._driver = driver
        self._places = driver.places
        self._awaits_reset = False
        self._reset_changed = Bell(context.now)

    def open(self) -> None:
        context = self._context
        context.subscribe(lambda _: self._places.changed.ring(), *_NEWS)
        context.subscribe(self._on_stop_all, events.DeskStopped)
        context.spawn(self._start_tasks())
        context.spawn(self._stay_awake())

    def entries(self) -> list[Entry]:
        return waits.entries(self._records.queued(), situation(self._context, self._records))

    def entry(self, run_id: str) -> Entry | None:
        return next((entry for entry in self.entries() if entry.run.id == run_id), None)

    def add(self, runs: Sequence[Run]) -> list[Run]:
        """Put planned runs at the end of the queue: all of them, or none. Raises Refusal."""
        if self._records.queue_length() + len(runs) > MOST_QUEUED:
            message = f"the queue holds at most {MOST_QUEUED:,} tasks"
            raise Refusal(message, code="AT_CAPACITY")
        for run in runs:
            if own_cap := continuing.reached_cap(self._context, run):
                raise Refusal(own_cap.message, code="BUDGET")
        if self._context.shadow:
            for run in runs:
                self._journal.announce_task(run)
            raise Disabled("loop is in shadow: it has logged this task, and queues none")
        with self._context.store.transaction(durable=True):
            return [self._journal.queued(run) for run in runs]

    def move(self, run_id: str, position: int, by: str) -> Run:
        """`position` counts from 1. One past the end is the end."""
        run = self._task(run_id)
        if position < 1:
            raise Invalid("position counts from 1")
        self._journal.moved(run.id, min(position, self._records.queue_length()), by)
        return run

    def release(self, run_id: str | None, by: str) -> list[Run]:
        """Let a task start that waits for the owner. With no id: all that are held."""
        if run_id is None:
            chosen = [run for run in self._records.queued() if run.held]
        else:
            entry = self.entry(self._task(run_id).id)
            assert entry
            if not (entry.wait and entry.wait.needs_owner):
                raise Refusal(f"Task {entry.run.id} does not wait for you. It is {entry.doing}.")
            chosen = [entry.run]
        with self._context.store.transaction(durable=True):
            return [self._journal.released(run, by) for run in chosen]

    def go_on(
        self,
        run_id: str,
        words: str,
        by: str,
        *,
        max_usd: float | None = None,
        resolve: bool = False,
    ) -> Run:
        """Give a run the owner's words. One that has ended is first in the queue again.

        With `resolve` it is to merge its base, and there need be no words. Raises Refusal.
        """
        run = self._records.get(run_id)
        if run.status != "ended" and not resolve and max_usd is None:
            return self._driver.steer(run.id, words, by)
        again = continuing.reopened(self._context, run, words, max_usd=max_usd, resolve=resolve)
        return self._journal.continued(again, words, by)

    def _task(self, run_id: str) -> Run:
        run = self._records.get(run_id)
        if run.status != "queued":
            raise Refusal(f"Run {run.id} is not in the queue: it is {run.status}.")
        return run

    def _on_stop_all(self, event: Event) -> None:
        """Else the next task would take the place of the run that has just been stopped."""
        why = f"{event.read(events.DeskStopped).by} stopped all work"
        with self._context.store.transaction(durable=True):
            for run in self._records.queued():
                self._journal.held(run.id, why)

    async def _start_tasks(self) -> None:
        while not self._context.unloading:
            again = self._context.now() + LOOK_EVERY
            if not self._places.full:
                again = min((again, *self._start_next()))
            await self._places.changed.wait(again)

    def _start_next(self) -> list[float]:
        """Start the first task that can. Returns the moments at which to look again."""
        now = situation(self._context, self._records)
        passed = []
        for run in self._records.queued():
            if wait := waits.wait_of(run, now):
                passed.append(wait)
            elif not self._driver.is_busy(run.id):
                self._driver.begin(run, waits.stand_in(run, now))
                return [0]
        self._awaits_reset = any(wait.until for wait in passed)
        self._reset_changed.ring()
        return [wait.until for wait in passed if wait.until]

    async def _stay_awake(self) -> None:
        """A run sees to that itself. This is for a queue that waits for a reset."""
        while True:
            wanted = self._awaits_reset
            async with awake(wanted and self._context.settings.keep_awake):
                while self._awaits_reset == wanted:
                    await self._reset_changed.wait()
