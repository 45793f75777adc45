"""An agent's bridge as a whole, which its `setup` hands to `context.serve_agent`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from daemon.agents.context import KitContext
from daemon.agents.fields import Json
from daemon.agents.headless.turn import HeadlessTurn
from daemon.agents.histories import Histories
from daemon.agents.hooks.dispatch import AgentHooks
from daemon.agents.hooks.fired_hook import HookRequest
from daemon.agents.hooks.replies import Reply
from daemon.agents.program import Program
from daemon.agents.runner import TurnRequest, TurnResult
from daemon.base.calls import Call
from daemon.base.errors import Forbidden
from daemon.budget.transcripts import TranscriptFormat
from daemon.conversations.model import SessionRef


@dataclass(frozen=True, kw_only=True)
class AgentBridge:
    """All that is particular to one agent while the daemon runs."""

    program: Program
    # A large payload is translated in another process, so this is a module's own, pure function.
    to_call: Callable[[Json], Call]
    hooks: type[AgentHooks[Any]]
    turn: type[HeadlessTurn[Any]]
    transcript: TranscriptFormat | None = None  # with it, other machines can report their usage

    def __post_init__(self) -> None:
        if not (self.transcript or self.hooks.counts_own_usage):
            raise ValueError(
                f"no ceiling could hold for {self.program.name}: give its bridge a `transcript`, "
                "or have its hooks count usage and set `counts_own_usage`"
            )


class ServedAgent:
    """A bridge at work. It is the agent's `AgentRunner`, and tells each hook of its turn."""

    def __init__(self, context: KitContext[Any], bridge: AgentBridge) -> None:
        self._context = context
        self._bridge = bridge
        self._hooks = bridge.hooks(context)
        self._turns: dict[str, HeadlessTurn[Any]] = {}  # by run, while one of its turns goes on
        self.takes_commands = bridge.turn.takes_commands

    async def handle(self, request: HookRequest) -> Reply:
        turn = self._turns.get(request.run)
        if request.confined:
            if not turn:
                raise Forbidden("this run's turn is over")
            # The daemon would look at these paths from outside the cell.
            paths = {"cwd": turn.request.cwd, "transcript_path": "", "agent_transcript_path": ""}
            request = replace(request, payload={**request.payload, **paths})
        return await self._hooks.dispatch(request, turn, self._bridge.transcript)

    def problem(self) -> str:
        return self._bridge.program.problem(self._context.settings)

    def confinement_problem(self) -> str:
        return self._bridge.turn.confinement_problem(self._context.settings)

    def histories(self) -> Histories | None:
        return self._bridge.turn.histories(self._context)

    async def turn(self, request: TurnRequest) -> TurnResult:
        turn = self._bridge.turn(self._context, request)
        self._turns[request.run] = turn
        try:
            return await turn.take()
        finally:
            self._turns.pop(request.run, None)

    async def recover(self, run: str, handle: str, cwd: str) -> None:
        confined = (self._context.home.cells / run).is_dir()
        ref = SessionRef(
            agent=self._bridge.program.name, session=handle, cwd=cwd, run=run, confined=confined
        )
        await self._bridge.turn.recover(self._context, ref)
