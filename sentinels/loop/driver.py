"""Admits runs, stops them, and takes them up again after a restart."""

import asyncio
import os
from pathlib import Path

from daemon.base.clock import Bell
from daemon.base.text import new_id
from daemon.conversations.model import find_project
from daemon.plugin import Context, Disabled, Event, Invalid, Reason, Refusal, excerpt
from sentinels.loop import cards, checkout, decisions
from sentinels.loop.journal import Journal
from sentinels.loop.model import Ending, Order, Run
from sentinels.loop.preparation import discard, prepare
from sentinels.loop.records import Records
from sentinels.loop.tasks import outlast
from sentinels.loop.worker import Worker

ADMISSION_PATIENCE = 0.75  # a check that cannot run has nearly always said so by then
STOP_PATIENCE = 15.0
MOST_STEERING = 20

_LIFECYCLE = (
    "daemon.started", "daemon.stopped", "plugin.started", "plugin.failed", "config.reloaded",
    "flag.set",
)  # fmt: skip


class Driver:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.records = Records(context)
        self.journal = Journal(context, self.records)
        self.changed = Bell(context.now)  # rings when a place is free, or the driver is leaving
        self._workers: dict[str, Worker] = {}
        self._places: set[str] = set()

    async def open(self) -> None:
        context = self._context
        self.records.forget(context.now() - context.config.logs.retention)
        unfinished = self.records.unfinished()
        for run in unfinished:
            events = [e async for e in context.history(since=run.started, names=_LIFECYCLE)]
            if not run.ending and decisions.was_switched_off(events, context.name):
                self.records.change(run.id, ending=Ending("cancelled", "The loop's flag went off."))
        for run in unfinished:
            self._employ(run, Worker(context, self.records, self.journal, run.id))
        context.subscribe(self._on_stop, "desk.stopped", "conversation.halted")
        context.subscribe(
            self._on_call, "call.started", "approval.requested", "approval.decided",
            "approval.expired", "approval.cancelled",
        )  # fmt: skip
        context.status_section("loop", self._section, lambda: [f"Loop {x}" for x in self.lines()])
        context.on_unload(self._unload)

    @property
    def full(self) -> bool:
        return bool(len(self._places) >= self._context.settings.max_concurrent)

    async def start(self, order: Order) -> Run:
        """Raises Invalid, Disabled, or a Refusal with the code AT_CAPACITY or BUDGET."""
        context, run_id = self._context, new_id()
        if self.full and not order.once:
            busy = ", ".join(sorted(self._places))
            message = f"the driver is full (max_concurrent under [loop]); it is working on {busy}"
            raise Refusal(message, code="AT_CAPACITY")
        if not order.once:
            self._places.add(run_id)
        try:
            await context.learn_secrets(order.cwd)
            run = await self._plan(run_id, order)
            ceiling = context.budget.check(
                order.agent, run=run_id, max_usd=order.max_usd, urgency=order.urgency
            )
            if ceiling:
                raise Refusal(ceiling.message, code="BUDGET")
            if context.shadow:
                self.journal.announce(run.id, order, run.project, run.branch)
                raise Disabled("loop is in shadow: it has logged this run, and starts none")
            await self._admit(run)
            return run
        finally:
            if run_id not in self._workers:
                self._release(run_id)

    async def _plan(self, run_id: str, order: Order) -> Run:
        project, workdir, worktree = find_project(order.cwd) or order.cwd, order.cwd, None
        if order.worktree:
            project = await asyncio.to_thread(checkout.repository, order.cwd)
            folder = self._context.home.workspace.resolve() / "worktrees"
            worktree = str(folder / f"{Path(project).name}-{run_id}")
            workdir = os.path.normpath(Path(worktree, os.path.relpath(order.cwd, project)))
        return Run(
            id=run_id,
            order=order,
            project=project,
            workdir=workdir,
            worktree=worktree,
            branch=worktree and f"nightdesk/{run_id}",
            marker=f"NIGHTDESK-DONE-{new_id(10)}",
            started=self._context.now(),
        )

    async def _admit(self, run: Run) -> None:
        context = self._context
        preparing = context.spawn(prepare(context, run))
        try:
            await asyncio.wait([preparing], timeout=ADMISSION_PATIENCE)
            if context.unloading:
                raise Disabled("the loop driver is stopping")
            if preparing.done() and preparing.result().problem:
                raise Invalid(preparing.result().problem)
            self.journal.started(run)
        except BaseException:
            preparing.cancel()
            await outlast(preparing)
            await discard(run)
            raise
        self._employ(run, Worker(context, self.records, self.journal, run.id, preparing))

    def _employ(self, run: Run, worker: Worker) -> None:
        self._workers[run.id] = worker
        if not run.order.once:
            self._places.add(run.id)
        worker.task.add_done_callback(lambda _: self._release(run.id))

    def _release(self, run_id: str) -> None:
        self._workers.pop(run_id, None)
        self._places.discard(run_id)
        self.changed.ring()

    def stop(self, run_id: str, why: str) -> Run:
        """The stop is stored, so it holds even if the daemon dies before the run has ended."""
        run, store = self.records.get(run_id), self._context.store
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
        run, words = self.records.get(run_id), words.strip()
        if run.ending:
            raise Refusal(f"Run {run.id} has ended, so the agent does not get this.", code="ENDED")
        if not words or "\0" in words:
            raise Invalid("there is no text to pass on")
        if len(run.steering) >= MOST_STEERING:
            raise Refusal(f"{MOST_STEERING} messages already wait for the next turn.")
        with self._context.store.transaction(durable=True):
            self._context.emit("loop.steered", run.id, by=by, text=excerpt(words, 500))
            return self.records.change(run.id, steering=(*run.steering, words))

    def lines(self) -> list[str]:
        zone = self._context.config.zone
        return [cards.line(r, self.journal.cost(r), zone) for r in self.records.unfinished()]

    def _section(self) -> dict[str, object]:
        runs = [
            {"runId": r.id, "status": r.status, "turns": r.turns, "costUsd": self.journal.cost(r)}
            for r in self.records.unfinished()
        ]
        return {"runs": runs, "maxConcurrent": self._context.settings.max_concurrent}

    def _on_stop(self, event: Event) -> None:
        for run_id in list(self._workers):
            if event.event == "desk.stopped" or event.detail["run"] == run_id:
                self.stop(run_id, f"Stopped by {event.detail['by']}.")

    def _on_call(self, event: Event) -> None:
        detail, why = event.detail, ""
        if not (worker := self._workers.get(detail.get("run", ""))):
            return
        if event.event == "call.started":
            why = f"policy: {detail['reason']}" if detail["verdict"] == "deny" else ""
        elif event.after == "pending":
            worker.asking.add(event.subject)
        else:
            worker.asking.discard(event.subject)
            refusals = {"denied": f"denied by {detail['by']}", "expired": "nobody answered in time"}
            why = refusals.get(event.after or "", "")
        if why:
            known, call = self.records.get(detail["run"]).refused, excerpt(detail["summary"], 300)
            self.journal.change(detail["run"], refused=decisions.with_refusal(known, call, why))

    async def _unload(self, reason: Reason) -> None:
        self.changed.ring()
        for run_id, worker in self._workers.items():
            if reason == "off":
                self.stop(run_id, "The loop's flag went off.")
            worker.interrupt()
        if self._workers:
            await asyncio.wait([worker.task for worker in self._workers.values()])
