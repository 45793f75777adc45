"""Admits runs, stops them, and takes them up again after a restart."""

import asyncio
import os
from pathlib import Path

from daemon.base.clock import Bell
from daemon.base.tasks import cancel_and_wait
from daemon.base.text import new_id
from daemon.conversations.model import find_project
from daemon.execution.cell import remove_tree
from daemon.plugin import Context, Disabled, Event, Invalid, Reason, Refusal, events, excerpt
from sentinels.loop import admissions, cards, checkout, cleanup, decisions
from sentinels.loop.journal import Journal
from sentinels.loop.model import Ending, Order, Run
from sentinels.loop.preparation import Prepared, discard, prepare
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings
from sentinels.loop.worker import Worker

ADMISSION_PATIENCE = 0.75  # a check that cannot run has nearly always said so by then
STOP_PATIENCE = 15.0
MOST_STEERING = 20
SWEEP_EVERY = 60.0


class Driver:
    """Owns a `Worker` for each unfinished run. Routes, the chat and jobs all go through it.

    It has `max_concurrent` places. A run holds one from its admission to its end, also while it
    is paused. A job's prompt needs none.
    """

    def __init__(self, context: Context[Settings]) -> None:
        self._context = context
        self.records = Records(context)
        self.journal = Journal(context, self.records)
        self.changed = Bell(context.now)  # rings when a place is free, or the driver is leaving
        self._workers: dict[str, Worker] = {}
        self._places: set[str] = set()
        self._busy: set[str] = set()  # the runs that are being admitted or worked on

    async def open(self) -> None:
        context = self._context
        self.records.forget(context.now() - context.config.logs.retention)
        names = await asyncio.to_thread(lambda: list(context.home.worktrees.glob("*")))
        ids = filter(self.records.knows, (cleanup.run_of(path.name) for path in names))
        await asyncio.to_thread(cleanup.anchor_all, list(map(self.records.get, ids)))
        unfinished = self.records.unfinished()
        for run in unfinished:
            history = context.history(since=run.started, names=decisions.LIFECYCLE)
            if decisions.was_switched_off([event async for event in history], context.name):
                self.records.end(run.id, Ending("cancelled", "The loop's flag went off."))
        for run in unfinished:
            self._start_worker(run)
        context.subscribe(self._on_stop_all, events.DeskStopped)
        context.subscribe(self._on_halt, events.ConversationHalted)
        context.status_section("loop", self._status_json, self._status_lines)
        context.on_unload(self._unload)
        context.every(SWEEP_EVERY, self._sweep)

    async def _sweep(self) -> None:
        """Remove what is left of runs that are dropped or forgotten, or were never admitted."""
        home = self._context.home
        for run_id in await asyncio.to_thread(admissions.begun, home):
            if run_id not in self._busy:
                settle = admissions.end if self.records.knows(run_id) else admissions.undo
                await asyncio.to_thread(settle, home, run_id)
        busy = set(self._busy)
        cells = await asyncio.to_thread(lambda: list(home.cells.glob("*")))
        spare = await asyncio.to_thread(cleanup.spare_folders, home)
        for folder in {*spare, *(cell for cell in cells if not self.records.knows(cell.name))}:
            if cleanup.run_of(folder.name) not in busy | self._busy:
                await asyncio.to_thread(remove_tree, folder)

    @property
    def full(self) -> bool:
        return len(self._places) >= self._context.settings.max_concurrent

    async def start(self, order: Order) -> Run:
        """Raises Invalid, Disabled, or a Refusal with the code AT_CAPACITY or BUDGET."""
        context = self._context
        run_id = new_id()
        if self.full and not order.once:
            busy = ", ".join(sorted(self._places))
            message = f"the driver is full (max_concurrent under [loop]); it is working on {busy}"
            raise Refusal(message, code="AT_CAPACITY")
        if not order.once:
            self._places.add(run_id)
        self._busy.add(run_id)
        try:
            await context.learn_secrets(order.cwd)
            run = await self._plan(run_id, order)
            ceiling = context.budget.check(
                order.agent, run=run_id, max_usd=order.max_usd, urgency=order.urgency
            )
            if ceiling:
                raise Refusal(ceiling.message, code="BUDGET")
            if context.shadow:
                self.journal.announce(run)
                raise Disabled("loop is in shadow: it has logged this run, and starts none")
            await self._admit(run)
            return run
        finally:
            if run_id not in self._workers:
                self._release(run_id)

    async def _plan(self, run_id: str, order: Order) -> Run:
        project = find_project(order.cwd) or order.cwd
        workdir = order.cwd
        worktree = base = None
        if order.worktree:
            project = await asyncio.to_thread(checkout.repository, order.cwd)
            base = await asyncio.to_thread(checkout.git, project, "branch", "--show-current")
            folder = self._context.home.worktrees
            worktree = str(folder / f"{Path(project).name}-{run_id}")
            workdir = os.path.normpath(Path(worktree, os.path.relpath(order.cwd, project)))
        return Run(
            id=run_id,
            order=order,
            project=project,
            workdir=workdir,
            worktree=worktree,
            branch=f"nightdesk/{run_id}" if worktree else None,
            base=base or None,
            marker=f"NIGHTDESK-DONE-{new_id(10)}",
            started=self._context.now(),
        )

    async def _admit(self, run: Run) -> None:
        """Begin to prepare the run, and refuse it if that fails at once."""
        context = self._context
        await asyncio.to_thread(admissions.begin, context.home, run)
        preparing = context.spawn(prepare(context, run))
        try:
            await asyncio.wait([preparing], timeout=ADMISSION_PATIENCE)
            if context.unloading:
                raise Disabled("the loop driver is stopping")
            if preparing.done() and preparing.result().problem:
                raise Invalid(preparing.result().problem)
            self.journal.started(run)
        except BaseException:
            await cancel_and_wait(preparing)
            await discard(context, run)
            raise
        self._start_worker(run, preparing)
        admissions.end(context.home, run.id)

    def _start_worker(self, run: Run, preparing: asyncio.Task[Prepared] | None = None) -> None:
        worker = Worker(self._context, self.records, self.journal, run, preparing)
        self._workers[run.id] = worker
        self._busy.add(run.id)
        if not run.order.once:
            self._places.add(run.id)
        worker.task.add_done_callback(lambda _: self._release(run.id))

    def _release(self, run_id: str) -> None:
        self._workers.pop(run_id, None)
        self._places.discard(run_id)
        self._busy.discard(run_id)
        self.changed.ring()

    def stop(self, run_id: str, why: str) -> Run:
        """The stop is stored, so it holds even if the daemon dies before the run has ended."""
        run = self.records.get(run_id)
        store = self._context.store
        if not run.ending:
            with store.transaction(durable=True):
                run = self.records.change(run.id, ending=Ending("cancelled", why))
                if worker := self._workers.get(run.id):
                    store.after_commit(worker.interrupt)
        return run

    async def settled(self, run_id: str, patience: float | None = None) -> Run:
        """The run once nothing works on it any more, or as it stands after `patience` seconds."""
        if worker := self._workers.get(run_id):
            await asyncio.wait([worker.task], timeout=patience)
        return self.records.get(run_id)

    def steer(self, run_id: str, words: str, by: str) -> Run:
        run = self.records.get(run_id)
        words = words.strip()
        if run.ending:
            raise Refusal(f"Run {run.id} has ended, so the agent does not get this.", code="ENDED")
        if not words or "\0" in words:
            raise Invalid("there is no text to pass on")
        if len(run.steering) >= MOST_STEERING:
            raise Refusal(f"{MOST_STEERING} messages already wait for the next turn.")
        with self._context.store.transaction(durable=True):
            self._context.emit(events.LoopSteered(by=by, text=excerpt(words, 500)), run.id)
            return self.records.change(run.id, steering=(*run.steering, words))

    def lines(self) -> list[str]:
        zone = self._context.config.zone
        return [cards.line(r, self.journal.cost(r), zone) for r in self.records.unfinished()]

    def _status_lines(self) -> list[str]:
        return [f"Loop {line}" for line in self.lines()]

    def _status_json(self) -> dict[str, object]:
        runs = [
            {"runId": r.id, "status": r.status, "turns": r.turns, "costUsd": self.journal.cost(r)}
            for r in self.records.unfinished()
        ]
        return {"runs": runs, "maxConcurrent": self._context.settings.max_concurrent}

    def _on_stop_all(self, event: Event) -> None:
        by = event.read(events.DeskStopped).by
        for run_id in list(self._workers):
            self.stop(run_id, f"Stopped by {by}.")

    def _on_halt(self, event: Event) -> None:
        halted = event.read(events.ConversationHalted)
        if halted.run in self._workers:
            self.stop(halted.run, f"Stopped by {halted.by}.")

    async def _unload(self, reason: Reason) -> None:
        self.changed.ring()
        for run_id, worker in self._workers.items():
            if reason == "off":
                self.stop(run_id, "The loop's flag went off.")
            worker.interrupt()
        if self._workers:
            await asyncio.wait([worker.task for worker in self._workers.values()])
