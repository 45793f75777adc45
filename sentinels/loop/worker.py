"""The life of one run."""

import asyncio
import contextlib
import os
from dataclasses import replace

from daemon.base.tasks import cancel_and_wait, despite_cancellation, owned_task
from daemon.plugin import Context, Refusal
from sentinels.loop import cleanup, decisions, work
from sentinels.loop.awake import awake
from sentinels.loop.changes import RunChanges, changes_of, snapshot
from sentinels.loop.journal import Journal
from sentinels.loop.keeping import rules
from sentinels.loop.model import Ending, Run
from sentinels.loop.outward.lag import mark_outdated
from sentinels.loop.preparation import Prepared, discard, prepare, writing
from sentinels.loop.records import Records
from sentinels.loop.scripts import run_check
from sentinels.loop.settings import Settings
from sentinels.loop.turns import Turns

LEFTOVER_GRACE = 2.5  # by then, the agent of a daemon that was killed is gone too


def _is_dropped(run: Run) -> bool:
    return run.worktree is not None and not os.path.isdir(run.worktree)


class Worker:
    """Takes one run through its phases: prepare, then turn and judge until it has an ending.

    Each step begins from the stored run and ends by storing it, so going on after a restart is
    only one more step. `preparing` is the preparation that the run's admission has already begun.
    """

    def __init__(
        self,
        context: Context[Settings],
        records: Records,
        journal: Journal,
        run: Run,
        preparing: asyncio.Task[Prepared] | None = None,
    ) -> None:
        self._context = context
        self._records = records
        self._journal = journal
        self._id = run.id
        self._preparing = preparing
        self._turns = Turns(context, records, journal, run)
        self._interrupted = asyncio.Event()
        self.task = context.spawn(self._live())

    @property
    def _run(self) -> Run:
        return self._records.get(self._id)

    def interrupt(self) -> None:
        """Stop working. The run ends if it has an ending; otherwise it is left to go on later."""
        self._interrupted.set()

    async def _live(self) -> None:
        went_down_in_mid_turn = self._run.phase == "turn"
        with self._turns.supervisor as supervisor:
            if went_down_in_mid_turn:
                await asyncio.sleep(LEFTOVER_GRACE)
            # Ahead of the first turn, so that usage which is recovered goes to the right project.
            supervisor.govern()
            async with awake(self._context.settings.keep_awake):
                if went_down_in_mid_turn:
                    await self._turns.recover(self._run)
                await self._work()
                if self._run.ending:
                    await self._finish(self._run)

    async def _work(self) -> None:
        """Take steps until the run has an ending, or is interrupted."""
        try:
            async with owned_task(self._steps()) as steps:
                steps.add_done_callback(lambda _: self.interrupt())
                await self._interrupted.wait()
        finally:
            if self._preparing:
                await cancel_and_wait(self._preparing)
        if not steps.cancelled():
            steps.result()  # raises what a step raised

    async def _steps(self) -> None:
        # From the owner's own directory: git ignores .env files, so a worktree has none.
        await self._context.learn_secrets(self._run.order.cwd)
        while not (run := self._run).ending:
            if run.phase == "prepare":
                await self._prepare(run)
            elif _is_dropped(run):
                self._records.end(run.id, Ending("cancelled", "Its worktree has been removed."))
            elif run.phase == "judge":
                await self._judge(run)
            else:
                await self._wait_or_take_turn(run)

    async def _prepare(self, run: Run) -> None:
        done = await (self._preparing or prepare(self._context, run))
        if done.problem:
            self._records.end(run.id, Ending("spawn-failure", done.problem))
        else:
            self._records.change(
                run.id, phase="ready", baseline=done.baseline, first_check=done.first_check
            )

    async def _wait_or_take_turn(self, run: Run) -> None:
        """After any wait the run is read again, since it may have changed meanwhile."""
        context = self._context
        if run.resumes_at and run.resumes_at > context.now():
            await context.desk.changed.wait(run.resumes_at)
        elif context.desk.paused:
            if run.paused_for != "pause":
                self._journal.paused(run.id, "pause", None)
            await context.desk.changed.wait()
        elif run.status == "paused":
            self._journal.resumed(run.id)
        elif (rest := self._turns.rest_left) > 0:
            await asyncio.sleep(rest)
        else:
            await self._turns.take(run)

    async def _judge(self, run: Run) -> None:
        *earlier, turn = self._records.turns(run.id, decisions.STALLED_AT)
        if run.branch and isinstance(trouble := await self._keep(run, f"Turn {turn.number}"), str):
            turn = replace(turn, error=f"{turn.error} {trouble}".strip())
        turn = replace(turn, changed=await asyncio.to_thread(snapshot, self._run) != turn.before)
        if run.order.check and turn.outcome == "finished":
            self._journal.show(run)
            async with writing(run, "check"):
                turn = replace(turn, check=await run_check(self._context, run, run.order.check))
        run = self._run  # the owner may have stopped or steered it during the check
        ending = run.ending or decisions.after_turn(run, [*earlier, turn])
        self._journal.judged(run, turn, ending)

    async def _keep(self, run: Run, what: str) -> work.Kept | str:
        """Commit the run's worktree. Returns what went wrong, if anything did."""
        order = run.order
        message = f"{what}: {order.title}\n\nMade by {order.agent} in nightdesk run {run.id}."
        try:
            kept = await despite_cancellation(
                asyncio.to_thread(work.keep, self._context, run, message)
            )
        except (Refusal, OSError) as refusal:
            self._records.change(run.id, uncommitted=True)
            return f"The work is in {run.worktree}, but not committed: {refusal}"
        self._records.change(run.id, uncommitted=False, tip=kept.tip, warnings=kept.warnings)
        return kept

    async def _finish(self, run: Run) -> None:
        if run.phase == "prepare":
            await discard(self._context, run)
            run = self._records.change(run.id, worktree=None, branch=None)
        if run.branch and not (run.closing or _is_dropped(run)):
            await self._keep_the_rest(run)
        await self._close(self._run)
        await mark_outdated(self._context, self._run)
        changes = RunChanges()
        with contextlib.suppress(Refusal, OSError):
            changes = await changes_of(self._context, self._run)
        self._journal.ended(run.id, changes)
        if run.worktree and not self._run.uncommitted:
            self._context.spawn(self._forget_checkpoints(run.worktree, run.conversations))

    async def _keep_the_rest(self, run: Run) -> None:
        """Make the last commit, and decide what becomes of the worktree."""
        assert run.ending
        unfinished = run.phase != "ready" or run.retries > 0
        kept = await self._keep(run, "Unfinished turn" if unfinished else f"Turn {run.turns}")
        if isinstance(kept, str):
            ending = replace(run.ending, detail=f"{run.ending.detail} {kept}".strip())
            warnings = (*run.warnings, rules.ALL_UNCOMMITTED)
            self._records.change(run.id, closing="keep", ending=ending, warnings=warnings)
        else:
            # Nobody drops a job's runs. Whoever starts one by hand is promised its branch.
            is_litter = kept.is_empty and run.order.job
            self._records.change(run.id, closing="discard" if is_litter else "keep")

    async def _close(self, run: Run) -> None:
        if run.closing == "discard":
            await discard(self._context, run)
            self._records.change(run.id, worktree=None, branch=None, warnings=())
        elif run.order.confined:
            more = await despite_cancellation(asyncio.to_thread(cleanup.close, self._context, run))
            self._records.change(run.id, warnings=(*run.warnings, *more))

    async def _forget_checkpoints(self, worktree: str, conversations: tuple[str, ...]) -> None:
        """Each worktree's are a whole copy of the project, and the branch has all the work now."""
        with contextlib.suppress(Refusal):  # they then go when they are old
            await self._context.checkpoints.forget_worktree(worktree, conversations)
