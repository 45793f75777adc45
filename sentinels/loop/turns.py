"""Has the agent take a run's next turn, and stores what came of it."""

import asyncio
from dataclasses import replace

from daemon.agents.supervision.model import TurnReport
from daemon.agents.supervision.supervisor import Supervisor
from daemon.conversations.model import RunWork
from daemon.plugin import AgentRunner, Context, Conversation, Refusal, excerpt
from sentinels.loop import decisions, handover, network, prompts
from sentinels.loop.agent_states import AgentStates
from sentinels.loop.changes import snapshot
from sentinels.loop.confinement import cell_of
from sentinels.loop.journal import Journal
from sentinels.loop.model import Ending, Run, Turn
from sentinels.loop.outward.lag import latest_push
from sentinels.loop.outward.pinning import pin
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings

BRIDGE_PATIENCE = 15.0  # an agent's bridge may start, or restart, a moment after the driver
BRIDGE_POLL = 0.1
LONGEST_REPLY = 8000


class Turns:
    """The agent's side of one run, between the stored run and the core's supervisor.

    A turn leaves the run in the phase `judge`. After a setback, such as a rate limit, the run is
    paused instead, and the same turn is taken again later.
    """

    def __init__(
        self, context: Context[Settings], records: Records, journal: Journal, run: Run
    ) -> None:
        self._context = context
        self._records = records
        self._journal = journal
        self._agents = AgentStates(context)
        self._id = run.id
        self._rested_at = 0.0
        self.supervisor = Supervisor(
            context=context,
            run=run.id,
            terms=run.order,
            cwd=run.workdir,
            origin=run.project if run.worktree else "",
            work=RunWork(task=run.order.title, project=run.project, branch=run.branch or ""),
            billing=run.billing,
            earlier_denials=run.refused,
            on_conversation=self._note_conversation,
            on_billing=lambda billing: records.change(run.id, billing=billing),
            on_denial=lambda denials: journal.change(run.id, refused=denials),
            network=lambda own: network.opening(context, records.get(run.id), "turn", own),
            pin=lambda call: pin(context, records.get(run.id), call),
        )

    @property
    def rest_left(self) -> float:
        """Seconds until `min_turn_interval` has passed since the last turn."""
        return self._rested_at - asyncio.get_running_loop().time()

    async def take(self, run: Run) -> None:
        context = self._context
        runner = await self._find_runner(run.order.agent)
        if runner is None:
            problem = f"The bridge {run.order.agent} is not on."
            self._records.end(run.id, Ending("spawn-failure", problem))
            return
        if problem := runner.problem() or _command_problem(run, runner):
            self._records.end(run.id, Ending("spawn-failure", problem))
            return
        before = run.before or await asyncio.to_thread(snapshot, run)
        try:
            cell = await asyncio.to_thread(cell_of, context, run)
            run = await handover.with_fork(context, self._records, run, cell)
        except (Refusal, OSError) as error:
            self._records.end(run.id, Ending("spawn-failure", str(error)))
            return
        if context.desk.paused:
            return  # the pause began while we waited above
        if ceiling := self.supervisor.ceiling():
            if decisions.sits_out(run, ceiling):
                self._journal.paused(run.id, "ceiling", ceiling.resets_at)
            else:
                self._records.end(run.id, Ending("budget-halt", ceiling.message))
            return

        run = self._journal.change(run.id, phase="turn", before=before)
        turn = Turn(number=run.turns + 1, started=context.now(), before=before)
        earlier = self._records.turns(run.id, decisions.STALLED_AT)
        prompt = prompts.instruction(run, earlier, latest_push(context, run.id))
        report = await self.supervisor.turn(
            runner, prompt, handle=run.handle, command=run.command, cell=cell
        )
        self._rested_at = asyncio.get_running_loop().time() + context.settings.min_turn_interval
        with context.store.transaction(durable=True):
            self._record(run, turn, report)

    async def recover(self, run: Run) -> None:
        """The daemon went down in mid-turn. That turn's spend counts, and it is taken again."""
        if run.session and (runner := await self._find_runner(run.order.agent)):
            try:
                await runner.recover(run.id, run.session, run.workdir)
            except Exception:
                self._context.log.exception("usage could not be recovered", run=run.id)
        self._journal.leave_conversation(run)
        if run.order.once:
            self._records.end(run.id, Ending("cancelled", "The daemon went down in mid-turn."))

    def keep_conversation(self, run: Run) -> None:
        """For Continue. A first turn that was stopped has a history once the model has answered."""
        is_cut_short = run.phase == "turn" and not run.handle
        if is_cut_short and self._context.budget.spent_by_run(run.id).tokens:
            self._records.change(run.id, handle=run.session)

    async def _find_runner(self, agent: str) -> AgentRunner | None:
        for _ in range(round(BRIDGE_PATIENCE / BRIDGE_POLL)):
            if runner := self._context.providers(AgentRunner).get(agent):
                return runner
            await asyncio.sleep(BRIDGE_POLL)
        return None

    def _note_conversation(self, who: Conversation) -> None:
        if who.run == self._id and who.session:
            so_far = tuple(dict.fromkeys((*self._records.get(self._id).conversations, who.id)))
            self._records.change(
                self._id, session=who.session, conversation=who.id, conversations=so_far
            )

    def _record(self, run: Run, turn: Turn, report: TurnReport) -> None:
        """`run` and `turn` are as they stood when the agent was started."""
        result = report.result
        # A turn that was cut short names no handle, but its session can be resumed all the same.
        handle = self._records.get(run.id).session if report.cut_short else result.handle
        self._records.change(run.id, handle=handle or run.handle, refused=report.denials)
        if report.outcome == "finished":
            self._agents.set_login(run.order.agent, ok=True)
            self._agents.set_limit(run.order.agent, None)

        retries = run.retries if result.failure == run.setback else 0
        first_wait = self._context.settings.retry_after
        awaits_login = run.order.queued and not run.order.job
        setback = decisions.setback(
            result,
            retries,
            first_wait,
            self._context.now(),
            awaits_login=awaits_login and self._agents.needs_login(run.order.agent),
        )
        if setback is None:
            self._count(run, turn, report)
        elif isinstance(setback, Ending):
            self._records.end(run.id, setback)
        else:
            self._records.change(run.id, phase="ready", setback=result.failure, retries=retries + 1)
            self._journal.paused(run.id, setback.why, setback.until)
            if setback.why == "rate-limit":
                self._agents.set_limit(run.order.agent, setback.until)

    def _count(self, run: Run, turn: Turn, report: TurnReport) -> None:
        result = report.result
        turn = replace(
            turn,
            seconds=round(self._context.now() - turn.started, 3),
            outcome=report.outcome,
            reply=excerpt(result.reply, LONGEST_REPLY),
            error=excerpt(result.error, 1000),
            claims_done=decisions.ends_with(result.reply, run.marker),
            wants_more=decisions.ends_with(result.reply, run.more_marker),
            steered=bool(run.steering or run.owed),
            usd=round(report.spent.usd, 6),
        )
        self._records.save_turn(run.id, turn)
        # What the owner wrote during this turn is kept for the next.
        unheard = self._records.get(run.id).steering[len(run.steering) :]
        self._records.change(
            run.id,
            phase="judge",
            turns=turn.number,
            before="",
            retries=0,
            steering=unheard,
            owed=(),
        )


def _command_problem(run: Run, runner: AgentRunner) -> str:
    if run.command and not getattr(runner, "takes_commands", False):
        return f"{run.order.agent} cannot run slash commands such as /{run.command.name}."
    return ""
