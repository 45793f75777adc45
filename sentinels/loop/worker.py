"""The life of one run. Each step begins from the stored state, so a restart is one more step."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace

from daemon.agents.billing import metered_cap, note_billing
from daemon.agents.runner import Billing
from daemon.base.clock import Bell
from daemon.budget.model import Ceiling, Spend
from daemon.gate.model import RunRules
from daemon.plugin import (
    AgentRunner,
    Context,
    Conversation,
    Refusal,
    TurnRequest,
    TurnResult,
    excerpt,
)
from sentinels.loop import checkout, decisions, prompts
from sentinels.loop.attempt import Attempt, attempt
from sentinels.loop.awake import awake
from sentinels.loop.journal import Journal
from sentinels.loop.model import Ending, Run, Turn
from sentinels.loop.preparation import Prepared, discard, prepare, run_check
from sentinels.loop.records import Records
from sentinels.loop.tasks import outlast, to_the_end

BRIDGE_PATIENCE = 15.0  # an agent's bridge may start, or restart, a moment after the driver
LEFTOVER_GRACE = 2.5  # by then, the agent of a daemon that was killed is gone too
LONGEST_REPLY = 8000


class Worker:
    def __init__(
        self,
        context: Context,
        records: Records,
        journal: Journal,
        run_id: str,
        preparing: asyncio.Task[Prepared] | None = None,
    ) -> None:
        self._context, self._records, self._journal = context, records, journal
        self._id, self._preparing = run_id, preparing
        self._rested_at = 0.0
        self._interrupted = Bell(context.now)
        self._leaving = False
        self.asking: set[str | None] = set()  # approvals that wait for a person
        self.task = context.spawn(self._live())

    @property
    def _run(self) -> Run:
        return self._records.get(self._id)

    def interrupt(self) -> None:
        """Stop working. The run ends if it has an ending; otherwise it is left to go on later."""
        self._leaving = True
        self._interrupted.ring()

    async def _live(self) -> None:
        cut_short = self._run.phase == "turn"
        if cut_short:
            await asyncio.sleep(LEFTOVER_GRACE)
        release = self._govern(self._run)
        try:
            async with awake(self._context.settings.keep_awake):
                if cut_short:
                    await self._recover(self._run)
                await self._work()
                if self._run.ending:
                    await self._finish(self._run)
        finally:
            release()

    async def _work(self) -> None:
        """Take steps until the run has an ending, or is interrupted."""
        steps = asyncio.create_task(self._steps())
        steps.add_done_callback(lambda _: self.interrupt())
        try:
            while not self._leaving:
                await self._interrupted.wait()
        finally:
            steps.cancel()
            await outlast(steps)
            if self._preparing:
                self._preparing.cancel()
                await outlast(self._preparing)
        if not steps.cancelled():
            steps.result()

    async def _steps(self) -> None:
        await self._context.learn_secrets(self._run.order.cwd)  # a checkout has no ignored file
        while not (run := self._run).ending:
            if run.phase == "prepare":
                await self._prepare(run)
            elif run.phase == "judge":
                await self._judge(run)
            elif await self._may_start(run):
                await self._take_turn()

    def _end(self, ending: Ending) -> None:
        self._records.change(self._id, ending=self._run.ending or ending)

    async def _runner(self, agent: str) -> AgentRunner | None:
        for _ in range(int(BRIDGE_PATIENCE * 10)):
            if runner := self._context.providers(AgentRunner).get(agent):
                return runner
            await asyncio.sleep(0.1)
        return None

    async def _recover(self, run: Run) -> None:
        """The daemon went down in mid-turn. That turn's spend counts, and it is taken again."""
        if run.session and (runner := await self._runner(run.order.agent)):
            try:
                await runner.recover(run.id, run.session, run.workdir)
            except Exception:
                self._context.log.exception("usage could not be recovered", run=run.id)
        self._journal.leave_conversation(run)
        if run.order.once:
            self._end(Ending("cancelled", "The daemon went down in mid-turn."))

    async def _prepare(self, run: Run) -> None:
        done = await (self._preparing or prepare(self._context, run))
        if done.problem:
            self._end(Ending("spawn-failure", done.problem))
        else:
            self._records.change(
                run.id, phase="ready", baseline=done.baseline, first_check=done.first_check
            )

    async def _may_start(self, run: Run) -> bool:
        """Sit out whatever stands before the next turn. False: look at the run again."""
        context = self._context
        if run.resumes_at and run.resumes_at > context.now():
            await context.desk.changed.wait(run.resumes_at)
        elif context.desk.paused:
            if run.paused_for != "pause":
                self._journal.paused(run.id, "pause", None)
            await context.desk.changed.wait()
        elif run.status == "paused":
            self._journal.resumed(run.id)
        elif (rest := self._rested_at - asyncio.get_running_loop().time()) > 0:
            await asyncio.sleep(rest)
        else:
            return True
        return False

    def _govern(self, run: Run) -> Callable[[], object]:
        rules = RunRules(
            profile=run.order.profile,
            ask_timeout=self._context.settings.ask_timeout,
            origin=run.project if run.worktree else "",
            max_usd=run.order.max_usd,
        )
        return self._context.gate.govern(run.id, rules)

    def _ceiling(self, run: Run, began: Spend | None = None) -> Ceiling | None:
        """Low priority is shed between turns only: a turn that is cut short is wasted."""
        context, order = self._context, run.order
        reached = context.budget.check(
            order.agent,
            run=run.id,
            max_usd=order.max_usd,
            turn_began_at=began,
            urgency="high" if began else order.urgency,
        )
        if reached or order.max_usd is not None:
            return reached
        return metered_cap(context, run.id, self._run.billing, context.settings.metered_usd)

    async def _take_turn(self) -> None:
        context, run = self._context, self._run
        runner = await self._runner(run.order.agent)
        if runner is None:
            return self._end(Ending("spawn-failure", f"The bridge {run.order.agent} is not on."))
        if problem := runner.problem():
            return self._end(Ending("spawn-failure", problem))
        command = None if run.turns else run.order.command
        if command and not getattr(runner, "takes_commands", False):
            cause = f"{run.order.agent} cannot run slash commands such as /{command.name}."
            return self._end(Ending("spawn-failure", cause))
        before = run.before or await asyncio.to_thread(checkout.snapshot, run.workdir, run.baseline)
        if context.desk.paused:
            return None
        began = context.budget.spent_by_run(run.id)
        if reached := self._ceiling(run) or self._ceiling(run, began):
            return self._end(Ending("budget-halt", reached.message))
        run, started = self._journal.change(run.id, phase="turn", before=before), context.now()
        request = TurnRequest(
            run=run.id,
            prompt=prompts.instruction(run, self._records.turns(run.id, decisions.STALLED_AT)),
            cwd=run.workdir,
            model=run.order.model,
            handle=run.handle,
            longest_hold=context.settings.ask_timeout,
            on_conversation=self._met,
            on_billing=self._billed,
            command=command,
        )
        self._govern(run)  # again, for the settings as they are now
        self.asking.clear()
        tried = await attempt(
            context,
            runner,
            request,
            ceiling=lambda: self._ceiling(run, began),
            waiting=lambda: bool(self.asking) or context.desk.paused,
        )
        self._rested_at = asyncio.get_running_loop().time() + context.settings.min_turn_interval
        spent = context.budget.spent_by_run(run.id) - began
        turn = Turn(number=run.turns + 1, started=started, before=before, usd=round(spent.usd, 6))
        with context.store.transaction(durable=True):
            return self._record(run, turn, tried)

    def _record(self, run: Run, turn: Turn, tried: Attempt) -> None:
        """`run` is as it stood when the attempt began."""
        context, result, now = self._context, tried.result, self._context.now()
        self._learn(result, cut_short=tried.outcome in ("timeout", "budget"))
        retries = run.retries if result.failure == run.setback else 0
        setback = decisions.setback(result, retries, context.settings.retry_after, now)
        if isinstance(setback, Ending):
            return self._end(setback)
        if setback:
            count = {"setback": result.failure, "retries": retries + 1}
            return self._journal.paused(run.id, setback.why, setback.until, phase="ready", **count)
        turn = replace(
            turn,
            seconds=round(now - turn.started, 3),
            outcome=tried.outcome,
            reply=excerpt(result.reply, LONGEST_REPLY),
            error=excerpt(result.error, 1000),
            claims_done=decisions.claims_done(result.reply, run.marker),
            steered=bool(run.steering),
        )
        self._records.save_turn(run.id, turn)
        unheard = self._run.steering[len(run.steering) :]
        self._records.change(
            run.id, phase="judge", turns=turn.number, before="", retries=0, steering=unheard
        )
        return None

    def _met(self, who: Conversation) -> None:
        if who.run == self._id and who.session:
            self._records.change(self._id, session=who.session, conversation=who.id)

    def _billed(self, billing: Billing) -> None:
        run = self._records.change(self._id, billing=billing)
        note_billing(self._context, run.order.agent, billing)

    def _learn(self, result: TurnResult, *, cut_short: bool) -> None:
        run = self._run
        refused = run.refused
        for call in result.denied:
            refused = decisions.with_refusal(refused, excerpt(call, 300))
        self._records.change(
            run.id,
            handle=(run.session if cut_short else result.handle) or run.handle,
            refused=refused,
        )
        if result.billing != "unknown":
            self._billed(result.billing)
        if not result.failure and not cut_short:
            self._journal.set_login(run.order.agent, ok=True)

    async def _judge(self, run: Run) -> None:
        *earlier, turn = self._records.turns(run.id, decisions.STALLED_AT)
        after = await asyncio.to_thread(checkout.snapshot, run.workdir, run.baseline)
        turn = replace(turn, changed=after != turn.before)
        owed = turn.changed or run.uncommitted
        if owed and (trouble := await self._commit(run, f"Turn {turn.number}")):
            turn = replace(turn, error=f"{turn.error} {trouble}".strip())
        if run.order.check and turn.outcome == "finished":
            self._journal.show(run)
            turn = replace(turn, check=await run_check(self._context, run, run.order.check))
        run = self._run
        self._journal.judged(
            run, turn, ending=run.ending or decisions.after_turn(run, [*earlier, turn])
        )

    async def _commit(self, run: Run, what: str) -> str:
        """Returns what went wrong, if anything did."""
        if run.worktree and run.baseline:
            goal = excerpt(" ".join(run.order.goal.split()), 60)
            message = f"{what}: {goal}\n\nMade by {run.order.agent} in nightdesk run {run.id}."
            try:
                await to_the_end(checkout.commit, run.baseline, message)
            except Refusal as refusal:
                self._records.change(run.id, uncommitted=True)
                return f"The work is in {run.worktree}, but not committed: {refusal}"
            self._records.change(run.id, uncommitted=False)
        return ""

    async def _finish(self, run: Run) -> None:
        diffstat = diff = ""
        if run.phase == "prepare":
            await discard(run)
            run = self._records.change(run.id, worktree=None, branch=None)
        # Files that appear after the last turn was judged are the check's, not the agent's.
        unfinished = run.phase != "ready" or run.retries
        what = "Unfinished turn" if unfinished else f"Turn {run.turns}"
        if (unfinished or run.uncommitted) and (trouble := await self._commit(run, what)):
            assert run.ending
            detail = f"{run.ending.detail} {trouble}".strip()
            self._records.change(run.id, ending=replace(run.ending, detail=detail))
        if run.baseline:
            with contextlib.suppress(Refusal, OSError):
                diffstat, diff = await asyncio.to_thread(checkout.changes, run.baseline)
        self._journal.ended(run.id, diffstat, diff)
