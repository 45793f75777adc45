"""The `prompt` and `goal` actions of jobs."""

import asyncio
from collections.abc import Callable

from daemon.base.clock import Bell
from daemon.plugin import (
    DurableJobAction,
    Event,
    JobAction,
    JobOrder,
    JobResult,
    Reason,
    Refusal,
    events,
)
from sentinels.loop import job_results, planning
from sentinels.loop.driver import STOP_PATIENCE
from sentinels.loop.model import Run
from sentinels.loop.orders import order_for_job
from sentinels.loop.parts import Loop

_OWED = "loop:owed-to-jobs"  # the key of the runs on which their job has yet to report


class Prompts:
    """Performs a prompt as a run of one turn, which needs no place, and waits for its end."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop

    async def perform(self, order: JobOrder) -> JobResult:
        loop, driver = self._loop, self._loop.driver
        try:
            run = await driver.start(await _plan(loop, order, once=True))
        except Refusal as refusal:
            return job_results.of_refusal(refusal)
        loop.journal.awaited.add(run.id)
        try:
            order.on_start()
            run = await driver.settled(run.id)
        except asyncio.CancelledError as cause:
            await _give_up(loop, run.id, order, cause)
            raise
        finally:
            loop.journal.awaited.discard(run.id)
        return job_results.of_run(loop, run) if run.status == "ended" else _goes_on(run.id)


class Goals(DurableJobAction):
    """Queues a goal as a task, whose id is the ticket by which its job's run finds it again.

    The owner hears of such a run from its job. Only if the job's run has ended without it does
    the run send a last message of its own.
    """

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._store = loop.context.store
        self._changed = Bell(loop.context.now)
        self._is_unloaded = False

    @property
    def plugin(self) -> str:
        return self._loop.context.name

    def open(self) -> None:
        """Ahead of the driver, so that no run starts or ends before it is known whose it is."""
        context = self._loop.context
        self._loop.journal.awaited.update(self._owed)
        self._release_orphans()
        news = (events.LoopStarted, events.LoopEnded, events.LoopHeld)
        context.subscribe(lambda _: self._changed.ring(), *news)
        context.subscribe(self._on_end_of_jobs_run, events.RunEnded)
        context.on_unload(self._unload)

    async def submit(self, order: JobOrder, keep: Callable[[str], object]) -> JobResult | None:
        loop = self._loop
        try:
            run = await _plan(loop, order, once=False)
            if ceiling := loop.context.budget.check(run.order.agent, urgency=run.order.urgency):
                raise Refusal(ceiling.message, code="BUDGET")
            if loop.context.shadow:  # where it is logged and refused, which no rollback may undo
                loop.backlog.add([run])
            with self._store.transaction(durable=True):
                loop.backlog.add([run])
                keep(run.id)
                self._store.put(_OWED, [*self._owed, run.id])
        except Refusal as refusal:
            return job_results.of_refusal(refusal)
        return None

    async def follow(self, ticket: str, on_start: Callable[[float], object]) -> JobResult | None:
        loop = self._loop
        loop.journal.awaited.add(ticket)
        is_told = False
        while True:
            run = loop.records.get(ticket)
            if _has_begun(run) and not is_told:
                on_start(run.started)
                is_told = True
            if run.status == "ended":
                self._settle(ticket)
                return job_results.of_run(loop, run)
            if self._is_unloaded:
                return None
            if run.held:  # the job would skip every later firing until the owner released it
                self.stop(ticket, f"It had not begun when {run.held}.")
            else:
                await self._changed.wait()

    def stop(self, ticket: str, why: str) -> None:
        self._loop.driver.stop(ticket, why)

    async def perform(self, order: JobOrder) -> JobResult:
        """For a caller that keeps no ticket."""
        tickets: list[str] = []
        if refused := await self.submit(order, tickets.append):
            return refused
        (ticket,) = tickets
        self._settle(ticket)  # no job's run stands behind it
        try:
            return await self.follow(ticket, lambda _: order.on_start()) or _goes_on(ticket)
        except asyncio.CancelledError as cause:
            await _give_up(self._loop, ticket, order, cause)
            raise
        finally:
            self._loop.journal.awaited.discard(ticket)

    @property
    def _owed(self) -> list[str]:
        return self._store.get(_OWED) or []

    def _settle(self, run_id: str) -> None:
        self._store.put(_OWED, [other for other in self._owed if other != run_id] or None)
        self._loop.journal.awaited.discard(run_id)

    def _on_end_of_jobs_run(self, event: Event) -> None:
        if event.read(events.RunEnded).action == "goal":
            self._release_orphans()

    def _release_orphans(self) -> None:
        """Stop each run whose job's run has ended without it, as when the job was removed."""
        loop = self._loop
        wanted = loop.context.jobs.tickets("goal")
        for run_id in (run_id for run_id in self._owed if run_id not in wanted):
            with self._store.transaction(durable=True):
                self._settle(run_id)
                if not loop.records.knows(run_id):
                    continue
                run = loop.records.get(run_id)
                if run.status != "ended":
                    self.stop(run_id, f"Its job {run.order.job} no longer waits for it.")
                elif _has_begun(run):
                    loop.journal.messages.ended(run, job_reports=False)

    async def _unload(self, reason: Reason) -> None:
        """The driver's turn comes first. The owner's tasks stay queued while the flag is off."""
        try:
            if reason == "off":
                for run_id in self._owed:
                    self.stop(run_id, "The loop's flag went off.")
        finally:
            self._is_unloaded = True
            self._changed.ring()


async def _plan(loop: Loop, job: JobOrder, *, once: bool) -> Run:
    """Raises Refusal."""
    # A job holds its tasks to its own `overlap`. Of any other run it has lost track.
    for run in loop.records.unfinished():
        if run.order.job == job.job and not (run.order.queued or run.ending):
            raise Refusal("its run from before the restart is still going", code="BUSY")
    return await planning.plan(loop.context, order_for_job(loop.context, job, once=once))


def _has_begun(run: Run) -> bool:
    """A task's `started` is the time at which it was added, until it leaves the queue."""
    return run.status != "queued" and run.started != run.added


async def _give_up(loop: Loop, run_id: str, order: JobOrder, cause: asyncio.CancelledError) -> None:
    """A run outlives the daemon, and then reports its own end."""
    if cause.args != ("shutdown",):
        loop.driver.stop(run_id, f"Its job {order.job} was stopped, or ran out of time.")
        await loop.driver.settled(run_id, STOP_PATIENCE)


def _goes_on(run_id: str) -> JobResult:
    reason = f"the loop driver stopped; run {run_id} goes on when it is back"
    return JobResult(state="failed", reason=reason)


def register(loop: Loop) -> None:
    goals = Goals(loop)
    if not loop.context.shadow:
        goals.open()
    prompt: JobAction = Prompts(loop)
    goal: JobAction = goals
    loop.context.provide(JobAction, "prompt", prompt)
    loop.context.provide(JobAction, "goal", goal)
