"""The life of one run."""

import asyncio
import os
from dataclasses import replace

from daemon.base.tasks import cancel_and_wait, owned_task
from daemon.plugin import Context, Refusal
from sentinels.loop import decisions
from sentinels.loop.agent_states import AgentStates
from sentinels.loop.awake import awake
from sentinels.loop.backlog import overlap, waits
from sentinels.loop.backlog.situation import situation
from sentinels.loop.changes import snapshot
from sentinels.loop.finishing import finish, keep
from sentinels.loop.journal import Journal
from sentinels.loop.landing import resolving
from sentinels.loop.model import Ending, Run
from sentinels.loop.places import Places
from sentinels.loop.preparation import Prepared, prepare, writing
from sentinels.loop.records import Records
from sentinels.loop.review import objections
from sentinels.loop.review.finished import Finished
from sentinels.loop.scripts import run_check
from sentinels.loop.settings import Settings
from sentinels.loop.turns import Turns

LEFTOVER_GRACE = 2.5  # by then, the agent of a daemon that was killed is gone too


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
        finished: Finished,
        places: Places,
        run: Run,
        preparing: asyncio.Task[Prepared] | None = None,
    ) -> None:
        self._context = context
        self._records = records
        self._journal = journal
        self._finished = finished
        self._places = places
        self._id = run.id
        self._preparing = preparing
        self._turns = Turns(context, records, journal, run)
        self._interrupted = asyncio.Event()
        if run.status != "paused" and not run.order.once:
            places.take(run.id, self._waits_for_person)
        self.task = context.spawn(self._live())

    @property
    def _run(self) -> Run:
        return self._records.get(self._id)

    def _waits_for_person(self) -> bool:
        return self._turns.supervisor.waits_for_person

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
                    self._turns.keep_conversation(self._run)
                    await finish(
                        self._context, self._records, self._journal, self._finished, self._run
                    )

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
            elif run.worktree and not os.path.isdir(run.worktree):
                self._records.end(run.id, Ending("cancelled", "Its worktree has been removed."))
            elif run.phase == "judge":
                await self._judge(run)
            elif run.resolving:
                await self._bring_in_base(run)
            else:
                await self._wait_or_take_turn(run)

    async def _prepare(self, run: Run) -> None:
        context, records = self._context, self._records
        earlier = waits.earlier_of(run, records.find)
        done = await (self._preparing or prepare(context, run, earlier))
        if done.problem:
            records.end(run.id, Ending("spawn-failure", done.problem))
            return
        if run.order.queued and not run.turns:
            await overlap.compare(context, records, run)
        records.change(
            run.id,
            phase="ready",
            baseline=done.baseline,
            tip=done.tip,
            # For a run that is continued, the check has just met the agent's own work.
            first_check=run.first_check if run.baseline else done.first_check,
        )

    async def _bring_in_base(self, run: Run) -> None:
        try:
            await resolving.prepare(self._context, self._records, run)
        except (Refusal, OSError) as error:
            self._records.end(run.id, Ending("spawn-failure", str(error)))

    async def _wait_or_take_turn(self, run: Run) -> None:
        """After any wait the run is read again, since it may have changed meanwhile."""
        context = self._context
        if run.resumes_at and run.resumes_at > context.now():
            await self._sit_out(run)
        elif context.desk.paused:
            if run.paused_for != "pause":
                self._journal.paused(run.id, "pause", None)
            self._places.leave(run.id)
            await context.desk.changed.wait()
        elif run.status == "paused":
            await self._take_place_back(run)
        elif (rest := self._turns.rest_left) > 0:
            await asyncio.sleep(rest)
        else:
            await self._turns.take(run)

    async def _sit_out(self, run: Run) -> None:
        supervisor = self._turns.supervisor
        if agent := self._stand_in(run):
            supervisor.terms = self._journal.reassigned(run, agent).order
            supervisor.billing = "unknown"
        elif run.paused_for == "ceiling" and not supervisor.ceiling():  # it has been raised
            self._records.change(run.id, resumes_at=None)
        else:
            self._places.leave(run.id)
            await self._places.changed.wait(run.resumes_at)

    def _stand_in(self, run: Run) -> str | None:
        """A task that was turned away before the model's first reply has not begun."""
        if not run.order.queued or self._context.budget.spent_by_run(run.id).tokens:
            return None
        agent = waits.stand_in(run, situation(self._context, self._records))
        # Two agents that both need a login would pass it to and fro without a rest.
        if agent and run.paused_for == "login" and AgentStates(self._context).needs_login(agent):
            return None
        return agent

    async def _take_place_back(self, run: Run) -> None:
        if run.order.once or self._places.take_back(run.id, self._waits_for_person):
            self._journal.resumed(run.id)
            return
        if run.paused_for != "place":
            self._journal.paused(run.id, "place", None)
        await self._places.changed.wait()

    async def _judge(self, run: Run) -> None:
        context, records = self._context, self._records
        *earlier, turn = records.turns(run.id, decisions.STALLED_AT)
        if run.branch:
            kept = await keep(context, records, run, f"Turn {turn.number}")
            if isinstance(kept, str):
                turn = replace(turn, error=f"{turn.error} {kept}".strip())
            await resolving.follow(context, records, self._run)
        turn = replace(turn, changed=await asyncio.to_thread(snapshot, self._run) != turn.before)
        if run.order.check and turn.outcome == "finished":
            self._journal.show(run)
            async with writing(run, "check"):
                turn = replace(turn, check=await run_check(context, run, run.order.check))

        def ending() -> Ending | None:
            run = self._run  # the owner may have stopped or steered it meanwhile
            ceiling = self._turns.supervisor.ceiling() if turn.outcome == "budget" else None
            return run.ending or decisions.after_turn(run, [*earlier, turn], ceiling)

        objection = None
        if ending() == Ending("done"):
            objection = await objections.first(context, records, self._run, self._turns.supervisor)
        with context.store.transaction():
            run = self._run
            if objection and not run.ending:
                objected = (*run.objected, objection.source)
                records.change(run.id, objected=objected, owed=(*run.owed, objection.words))
                self._journal.judged(run, turn, None)
            else:
                self._journal.judged(run, turn, ending())
