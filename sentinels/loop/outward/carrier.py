"""Sees each of a run's outward calls through, from its card to the word of what came of it."""

import asyncio
import contextlib
from functools import partial
from itertools import takewhile

from daemon.execution.cell import remove_tree
from daemon.plugin import Approval, Context, Event, NotFound, Refusal, events
from sentinels.loop.checkout import git_data, refs
from sentinels.loop.model import Run
from sentinels.loop.outward import lag, reports
from sentinels.loop.outward.execution import carry_out
from sentinels.loop.outward.model import Errand
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings

PARTING = 5.0

_OPEN = "loop:errands"  # for each run, the approvals whose end has not been told yet
_MOVES = (
    events.ApprovalRequested,
    events.ApprovalDecided,
    events.ApprovalExpired,
    events.ApprovalCancelled,
    events.ApprovalResult,
)


class Carrier:
    """Has one task for each run whose errands have moved, so that they go one after another.

    An event only wakes it. What is to be done is read from the approvals, so an answer that was
    given while the loop was off is found at its start.
    """

    def __init__(self, context: Context[Settings], records: Records) -> None:
        self._context = context
        self._records = records
        self._approvals = context.approvals
        self._folder = context.home.workspace / "outward"
        self._stirred: set[str] = set()  # runs that are to be looked at again
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def open(self) -> None:
        context = self._context
        await asyncio.to_thread(remove_tree, self._folder)  # what a crash has left
        for approval in (*self._approvals.pending(), *self._approvals.due()):
            self._notice(approval)
        for run_id in self._open_ids():
            self._stir(run_id)
        context.subscribe(self._on_move, *_MOVES)
        context.subscribe(self._on_end, events.LoopEnded)
        context.on_unload(self._unload)

    def _on_move(self, event: Event) -> None:
        self._notice(self._approvals.get(event.subject or ""))

    def _on_end(self, event: Event) -> None:
        """A call that was refused, or never got its card, may have left refs."""
        self._stir(event.subject or "")

    async def _unload(self, _: object) -> None:
        """A command that is under way gets a moment to finish."""
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=PARTING)

    def _notice(self, approval: Approval) -> None:
        run_id = approval.subject.run
        if approval.subject.pinned:
            self._set_open(run_id, sorted({*self._open_ids().get(run_id, ()), approval.id}))
            self._stir(run_id)

    def _stir(self, run_id: str) -> None:
        self._stirred.add(run_id)
        if run_id not in self._tasks:
            self._tasks[run_id] = self._context.spawn(self._tend(run_id))

    async def _tend(self, run_id: str) -> None:
        try:
            while run_id in self._stirred and not self._context.unloading:
                self._stirred.remove(run_id)
                await self._close_settled(run_id)
                if approval := self._next(run_id):
                    await self._carry_out(approval)
        finally:
            del self._tasks[run_id]

    def _next(self, run_id: str) -> Approval | None:
        """The first that is allowed, and builds on none that has yet to be answered or run."""
        waiting: list[Approval] = []
        for approval in self._open(run_id):
            if approval.result == "due":
                errand = Errand.of(approval)
                first = next((one for one in waiting if errand.builds_on(Errand.of(one))), None)
                if not first:
                    return approval
                self._approvals.remark(approval.id, reports.waits_for(first))
            if not reports.is_over(approval):
                waiting.append(approval)
        return None

    async def _carry_out(self, approval: Approval) -> None:
        earlier = reports.asked_by(self._context, approval.subject.run)
        own_pushes = {t.source for one in earlier if one.result for t in Errand.of(one).transfers}
        begin = partial(self._approvals.begin, approval.id)
        errand = Errand.of(approval)
        before = list(takewhile(lambda one: one.id != approval.id, earlier))
        if missing := await asyncio.to_thread(lag.missing_push, errand, before):
            self._approvals.finish(approval.id, "failed", reports.lacks(missing))
            return
        try:
            ending = await carry_out(errand, self._folder / approval.id, own_pushes, begin)
        except BaseException:
            if self._approvals.get(approval.id).result == "begun":
                self._approvals.finish(approval.id, "unknown")
            raise
        self._approvals.finish(approval.id, *ending)

    async def _close_settled(self, run_id: str) -> None:
        """Let go of the commits that only settled calls need, and tell what came of those."""
        approvals = self._open(run_id)
        run = self._run(run_id)
        settled = {one.id: one for one in approvals if reports.is_over(one)}
        needed = {id_ for one in approvals if one.id not in settled for id_ in Errand.of(one).held}
        project = Errand.of(approvals[0]).project if approvals else run and run.project
        if project:
            with contextlib.suppress(Refusal):  # the project may be gone
                await asyncio.to_thread(_hold_only, project, run_id, needed)
        with self._context.store.transaction():
            for approval in settled.values():
                reports.tell(self._context, self._run(run_id), approval)
            self._set_open(run_id, [one.id for one in self._open(run_id) if one.id not in settled])

    def _run(self, run_id: str) -> Run | None:
        try:
            return self._records.get(run_id)
        except NotFound:  # a card can outlast the retention of runs
            return None

    def _open(self, run_id: str) -> list[Approval]:
        ids = self._open_ids().get(run_id, ())
        return [one for one in reports.asked_by(self._context, run_id) if one.id in ids]

    def _open_ids(self) -> dict[str, list[str]]:
        return self._context.store.get(_OPEN) or {}

    def _set_open(self, run_id: str, ids: list[str]) -> None:
        by_run = self._open_ids() | {run_id: ids}
        self._context.store.put(_OPEN, {run: ids for run, ids in by_run.items() if ids} or None)


def _hold_only(project: str, run_id: str, needed: set[str]) -> None:
    """Have the run's refs in the owner's repository hold these objects and no others. It blocks."""
    prefix = f"refs/nightdesk/{run_id}/outward/"
    held = set(refs(project, prefix).values())
    changes = [f"delete {prefix}{id_}\n" for id_ in held - needed]
    changes += [f"update {prefix}{id_} {id_}\n" for id_ in needed - held]
    if changes:
        git_data(project, "update-ref", "--stdin", stdin="".join(changes).encode())
