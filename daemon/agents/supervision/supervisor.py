"""The one way in which the daemon has an agent take a turn with nobody at its terminal."""

import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from daemon.agents.commands import SlashCommand
from daemon.agents.runner import AgentRunner, Billing, TurnRequest, TurnResult
from daemon.agents.supervision.billing import last_billing, metered_cap, note_billing
from daemon.agents.supervision.call_watch import CallWatch
from daemon.agents.supervision.model import (
    Denials,
    Outcome,
    RunTerms,
    SupervisingContext,
    TurnReport,
)
from daemon.base.calls import Call
from daemon.base.errors import Disabled, Invalid
from daemon.base.masking import excerpt
from daemon.base.tasks import owned_task
from daemon.base.text import span
from daemon.budget.model import Ceiling, Spend
from daemon.conversations.model import Conversation, RunWork
from daemon.events.model import Event
from daemon.execution.cell import Cell
from daemon.execution.doors import CLOSED, Opening
from daemon.gate.model import Pinned, RunRules

TICK = 1.0


def require_agent(context: SupervisingContext, agent: str) -> None:
    """Raises Disabled if the owner has turned the agent off, or Invalid if there is none such."""
    running = sorted(context.providers(AgentRunner))
    if agent in running:
        return
    if context.config.flags.get(agent, "on") != "on":
        raise Disabled(f"{agent} is not on; `nightdesk flag {agent} on` starts it")
    known = ", ".join(running) or "none"
    raise Invalid(f"no agent is called {excerpt(agent, 40)!r}; those that are on: {known}")


@dataclass
class Stopwatch:
    """Counts working time. It is read every TICK, so a longer gap is a machine that slept."""

    last: float
    seconds: float = 0

    def read(self, now: float, *, waiting: bool) -> float:
        if not waiting:
            self.seconds += min(now - self.last, 2 * TICK)
        self.last = now
        return self.seconds


@dataclass(kw_only=True)
class Supervisor:
    """Holds the turns of one run to its terms.

    The gate judges the run's calls under its profile. A turn is cut short at a ceiling, at the
    metered cap, or after `turn_timeout` of working time, in which waiting for a person or for the
    end of a pause does not count. Enter it for as long as the run lasts:

        with Supervisor(context=context, run=run, terms=terms, cwd=cwd) as supervisor:
            report = await supervisor.turn(runner, "Fix the tests")

    It stores nothing of the run. A caller whose runs outlive the daemon stores what the `on_`
    callbacks tell it, and hands `billing` and `earlier_denials` to the next supervisor.
    """

    context: SupervisingContext
    run: str
    terms: RunTerms
    cwd: str
    origin: str = ""  # for a worktree, the project whose rules apply
    work: RunWork | None = None  # without it, a conversation keeps the name that it has
    billing: str = "unknown"
    earlier_denials: Denials = field(default_factory=dict)
    on_conversation: Callable[[Conversation], object] = lambda _: None
    on_billing: Callable[[Billing], object] = lambda _: None
    on_denial: Callable[[Denials], object] = lambda _: None
    network: Callable[[Sequence[str]], Opening] = lambda _: CLOSED  # as in a `TurnRequest`
    pin: Callable[[Call], Awaitable[Pinned]] | None = None  # as in `RunRules`
    only_reads: bool = False  # likewise
    always_metered: bool = False  # whatever the runner says of its billing

    def __post_init__(self) -> None:
        self._calls = CallWatch(self.run, self.earlier_denials, self.on_denial)
        self._release_gate: Callable[[], object] = lambda: None
        self._at_exit = contextlib.ExitStack()
        self._has_reader = False

    def __enter__(self) -> Self:
        self._at_exit.callback(self.context.subscribe(self._see, *CallWatch.EVENTS))
        self._at_exit.callback(lambda: self._release_gate())
        if self.work:
            self.context.conversations.run_work[self.run] = self.work
            self._at_exit.callback(self.context.conversations.run_work.pop, self.run, None)
        return self

    def __exit__(self, *_: object) -> None:
        self._at_exit.close()

    def _see(self, event: Event) -> None:
        if not self._has_reader:  # whose denials are not the run's
            self._calls.see(event)

    def govern(self) -> None:
        """Give the gate the run's rules, as the settings are now. Each turn does this itself."""
        rules = RunRules(
            profile=self.terms.profile,
            ask_timeout=self.context.settings.ask_timeout,
            origin=self.origin,
            max_usd=self.terms.max_usd,
            confined=self.terms.confined,
            pin=self.pin,
            only_reads=self.only_reads,
        )
        self._release_gate = self.context.gate.govern(self.run, rules)

    @property
    def waits_for_person(self) -> bool:
        return bool(self._calls.pending)

    def ceiling(self) -> Ceiling | None:
        """The ceiling that stands in the way of another turn, if one does."""
        return self._reached(turn_began_at=None) or self._reached(turn_began_at=self._spent())

    async def turn(
        self,
        runner: AgentRunner,
        prompt: str,
        *,
        handle: str | None = None,
        command: SlashCommand | None = None,
        cell: Cell | None = None,
    ) -> TurnReport:
        """When this returns or is cancelled, the agent is gone and its usage is in the ledger."""
        assert self.terms.confined == bool(cell)
        began_at = self._spent()
        request = TurnRequest(
            run=self.run,
            prompt=prompt,
            cwd=self.cwd,
            model=self.terms.model,
            handle=handle,
            longest_hold=self.context.settings.ask_timeout,
            on_conversation=self.on_conversation,
            on_billing=self._billed,
            command=command,
            cell=cell,
            network=self.network,
            ceiling=lambda: self._reached(turn_began_at=began_at),
        )
        self.govern()
        self._calls.pending.clear()
        outcome, result = await self._watch(runner, request, began_at)
        self._calls.pending.clear()
        self._calls.add_agents_own(result.denied)
        if result.billing != "unknown":
            self._billed(result.billing)
        spent = self._spent() - began_at
        return TurnReport(outcome=outcome, result=result, spent=spent, denials=self._calls.denials)

    async def reading(
        self,
        agent: str,
        runner: AgentRunner,
        prompt: str,
        *,
        cell: Cell | None,
        on_conversation: Callable[[Conversation], object],
    ) -> TurnReport:
        """A turn of another agent, in a new conversation, in which it can only read.

        Its spend is the run's, under the same caps. Its billing and its denials are its own.
        """
        reader = Supervisor(
            context=self.context,
            run=self.run,
            terms=replace(self.terms, agent=agent, model=None, profile="read"),
            cwd=self.cwd,
            origin=self.origin,
            billing=last_billing(self.context, agent),
            on_conversation=on_conversation,
            only_reads=True,
            always_metered=self.billing != "subscription",
        )
        if ceiling := reader.ceiling():
            result = TurnResult(error=ceiling.message)
            return TurnReport(outcome="budget", result=result, spent=Spend(), denials={})
        self._has_reader = True
        try:
            with reader:
                return await reader.turn(runner, prompt, cell=cell)
        finally:
            self._has_reader = False
            self.govern()

    async def _watch(
        self, runner: AgentRunner, request: TurnRequest, began_at: Spend
    ) -> tuple[Outcome, TurnResult]:
        context = self.context
        timeout = context.settings.turn_timeout
        stopwatch = Stopwatch(time.monotonic())

        def overrun() -> tuple[Outcome, TurnResult] | None:
            if ceiling := self._reached(turn_began_at=began_at):
                return "budget", TurnResult(error=ceiling.message)
            waiting = self.waits_for_person or context.desk.paused
            if stopwatch.read(time.monotonic(), waiting=waiting) >= timeout:
                return "timeout", TurnResult(error=f"The turn took over {span(timeout)}.")
            return None

        cut = None
        async with owned_task(self._call(runner, request)) as turn:
            # One bell wakes the loop below, both for new spend and for the end of the turn.
            turn.add_done_callback(lambda _: context.budget.changed.ring())
            while not turn.done() and not (cut := overrun()):
                await context.budget.changed.wait(context.now() + TICK)
        # A runner that finishes in spite of the cut has a result, and that counts.
        if cut and turn.cancelled():
            return cut
        result = turn.result()
        return "error" if result.failure else "finished", result

    async def _call(self, runner: AgentRunner, request: TurnRequest) -> TurnResult:
        """A fault in the agent's bridge ends the turn, and not the plug-in that asked for it."""
        try:
            return await runner.turn(request)
        except Exception as error:
            self.context.log.error("an agent's runner failed", run=self.run, exc_info=error)
            return TurnResult(failure="spawn", error=f"{type(error).__name__}: {error}")

    def _reached(self, *, turn_began_at: Spend | None) -> Ceiling | None:
        terms = self.terms
        ceiling = self.context.budget.check(
            terms.agent,
            run=self.run,
            max_usd=terms.max_usd,
            turn_began_at=turn_began_at,
            # Low priority is shed between turns only: a turn that is cut short is wasted.
            urgency=terms.urgency if turn_began_at is None else "high",
        )
        if ceiling or terms.max_usd is not None:
            return ceiling
        return metered_cap(
            self.context, self.run, "metered" if self.always_metered else self.billing
        )

    def _spent(self) -> Spend:
        return self.context.budget.spent_by_run(self.run)

    def _billed(self, billing: Billing) -> None:
        self.billing = billing
        self.on_billing(billing)
        note_billing(self.context, self.terms.agent, billing)
