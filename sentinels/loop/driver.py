"""Admits runs, stops them, and takes them up again after a restart."""

import asyncio
from dataclasses import replace

from daemon.base.tasks import cancel_and_wait
from daemon.plugin import Context, Disabled, Event, Invalid, Reason, Refusal, events, excerpt
from sentinels.loop import admissions, cleanup, decisions, suggestions
from sentinels.loop.changes import RunChanges
from sentinels.loop.journal import Journal
from sentinels.loop.model import Ending, Run
from sentinels.loop.places import Places
from sentinels.loop.preparation import Prepared, discard, prepare
from sentinels.loop.records import Records
from sentinels.loop.review.finished import Finished
from sentinels.loop.settings import Settings
from sentinels.loop.sweeping import sweep
from sentinels.loop.worker import Worker

ADMISSION_PATIENCE = 0.75  # a check that cannot run has nearly always said so by then
STOP_PATIENCE = 15.0
MOST_STEERING = 20
SWEEP_EVERY = 60.0


class Driver:
    """Owns a `Worker` for each run that is under way. A job's prompt needs no place."""

    def __init__(
        self, context: Context[Settings], records: Records, journal: Journal, finished: Finished
    ) -> None:
        self._context = context
        self._records = records
        self._journal = journal
        self._finished = finished
        self.places = Places(context)
        self._workers: dict[str, Worker] = {}
        self._busy: set[str] = set()  # the runs that are being admitted or worked on

    async def open(self) -> None:
        context, records = self._context, self._records
        records.forget(context.now() - context.config.logs.retention, context.now())
        names = await asyncio.to_thread(lambda: list(context.home.worktrees.glob("*")))
        ids = filter(records.knows, (cleanup.run_of(path.name) for path in names))
        await asyncio.to_thread(cleanup.anchor_all, list(map(records.get, ids)))
        unfinished = records.unfinished()
        for run in unfinished:
            history = context.history(since=run.started, names=decisions.LIFECYCLE)
            if decisions.was_switched_off([event async for event in history], context.name):
                records.end(run.id, Ending("cancelled", "The loop's flag went off."))
        for run in reversed(records.unfinished()):
            # Those that waited for a person had given up their places, and now wait no longer.
            if self.places.full and run.status == "running" and not (run.order.once or run.ending):
                self._journal.paused(run.id, "place", None)
            self._start_worker(records.get(run.id))
        context.subscribe(self._on_stop_all, events.DeskStopped)
        context.subscribe(self._on_halt, events.ConversationHalted)
        context.on_unload(self._unload)
        context.every(SWEEP_EVERY, lambda: sweep(context, records, self.is_busy))

    def is_busy(self, run_id: str) -> bool:
        return run_id in self._busy

    async def start(self, run: Run) -> Run:
        """Start a planned run now. Raises Invalid, Disabled, or Refusal: AT_CAPACITY or BUDGET."""
        context, order = self._context, run.order
        if self.places.full and not order.once:
            raise Refusal(
                "the driver is full (max_concurrent under [loop]); it is working on "
                f"{', '.join(self.places.wanted_by)}. `nightdesk loop add` queues a task",
                code="AT_CAPACITY",
            )
        ceiling = context.budget.check(
            order.agent, run=run.id, max_usd=order.max_usd, urgency=order.urgency
        )
        if ceiling:
            raise Refusal(ceiling.message, code="BUDGET")
        if context.shadow:
            self._journal.announce(run)
            raise Disabled("loop is in shadow: it has logged this run, and starts none")
        if not order.once:
            self.places.take(run.id)
        self._busy.add(run.id)
        try:
            await self._admit(run)
            return run
        finally:
            if run.id not in self._workers:
                self._release(run.id)

    def begin(self, task: Run, stand_in: str | None) -> None:
        """Take a task out of the queue."""
        with self._context.store.transaction(durable=True):
            if stand_in:
                self._journal.reassigned(task, stand_in)
            run = self._journal.left_queue(task.id)
        self._start_worker(run)
        self.places.changed.ring()

    async def _admit(self, run: Run) -> None:
        """Begin to prepare the run, and refuse it if that fails at once."""
        context = self._context
        await asyncio.to_thread(admissions.begin, context.home, run)
        preparing = context.spawn(prepare(context, run))
        try:
            await asyncio.wait([preparing], timeout=ADMISSION_PATIENCE)
            if context.unloading:
                raise Disabled("the loop driver is stopping")
            if preparing.done() and (problem := preparing.result().problem):
                failed = replace(run, ending=Ending("spawn-failure", problem))
                advice = await suggestions.advice(context, failed)
                raise Invalid(f"{problem}\n{advice}".strip())
            self._journal.started(run)
        except BaseException:
            await cancel_and_wait(preparing)
            await discard(context, run)
            raise
        self._start_worker(run, preparing)
        admissions.end(context.home, run.id)

    def _start_worker(self, run: Run, preparing: asyncio.Task[Prepared] | None = None) -> None:
        worker = Worker(
            self._context, self._records, self._journal, self._finished, self.places, run, preparing
        )
        self._workers[run.id] = worker
        self._busy.add(run.id)
        worker.task.add_done_callback(lambda _: self._release(run.id))

    def _release(self, run_id: str) -> None:
        self._workers.pop(run_id, None)
        self._busy.discard(run_id)
        self.places.leave(run_id)
        self.places.changed.ring()

    def stop(self, run_id: str, why: str) -> Run:
        """The stop is stored, so it holds even if the daemon dies before the run has ended."""
        run = self._records.get(run_id)
        store = self._context.store
        if not run.ending:
            with store.transaction(durable=True):
                run = self._records.change(run.id, ending=Ending("cancelled", why))
                if run.status == "queued":
                    run = self._cancel_task(run)
                elif worker := self._workers.get(run.id):
                    store.after_commit(worker.interrupt)
        return run

    def _cancel_task(self, task: Run) -> Run:
        if task.was:
            return self._journal.not_continued(task.was)
        self._records.change(task.id, steering=(), worktree=None, branch=None)
        return self._journal.ended(task.id, RunChanges())

    async def settled(self, run_id: str, patience: float | None = None) -> Run:
        """The run once nothing works on it any more, or as it stands after `patience` seconds."""
        if worker := self._workers.get(run_id):
            await asyncio.wait([worker.task], timeout=patience)
        return self._records.get(run_id)

    def steer(self, run_id: str, words: str, by: str) -> Run:
        run = self._records.get(run_id)
        words = words.strip()
        if run.ending:
            raise Refusal(f"Run {run.id} has ended, so the agent does not get this.", code="ENDED")
        if not words or "\0" in words:
            raise Invalid("there is no text to pass on")
        if len(run.steering) >= MOST_STEERING:
            raise Refusal(f"{MOST_STEERING} messages already wait for the next turn.")
        with self._context.store.transaction(durable=True):
            self._context.emit(events.LoopSteered(by=by, text=excerpt(words, 500)), run.id)
            return self._records.change(run.id, steering=(*run.steering, words))

    def _on_stop_all(self, event: Event) -> None:
        by = event.read(events.DeskStopped).by
        for run in self._records.unfinished():
            self.stop(run.id, f"Stopped by {by}.")

    def _on_halt(self, event: Event) -> None:
        halted = event.read(events.ConversationHalted)
        if halted.run in self._workers:
            self.stop(halted.run, f"Stopped by {halted.by}.")

    async def _unload(self, reason: Reason) -> None:
        self.places.changed.ring()
        if reason == "off":
            for run in self._records.unfinished():
                self.stop(run.id, "The loop's flag went off.")
        for worker in self._workers.values():
            worker.interrupt()
        if self._workers:
            await asyncio.wait([worker.task for worker in self._workers.values()])
