"""One call of an agent's runner, cut short at a ceiling or at the time-out."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from daemon.base.text import span
from daemon.budget.model import Ceiling
from daemon.plugin import AgentRunner, Context, TurnRequest, TurnResult
from sentinels.loop.model import Outcome
from sentinels.loop.tasks import outlast

TICK = 1.0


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


@dataclass(frozen=True)
class Attempt:
    outcome: Outcome
    result: TurnResult


async def attempt(
    context: Context,
    runner: AgentRunner,
    request: TurnRequest,
    *,
    ceiling: Callable[[], Ceiling | None],
    waiting: Callable[[], bool],
) -> Attempt:
    """When this returns or is cancelled, the agent is gone and its usage is in the ledger."""
    limit, watch = context.settings.turn_timeout, Stopwatch(time.monotonic())

    async def overrun() -> Attempt:
        while not (reached := ceiling()):
            if watch.read(time.monotonic(), waiting=waiting()) >= limit:
                return Attempt("timeout", TurnResult(error=f"The turn took over {span(limit)}."))
            await context.budget.changed.wait(context.now() + TICK)
        return Attempt("budget", TurnResult(error=reached.message))

    turn, guard = asyncio.create_task(runner.turn(request)), asyncio.create_task(overrun())
    try:
        await asyncio.wait((turn, guard), return_when=asyncio.FIRST_COMPLETED)
    finally:
        guard.cancel()
        turn.cancel()
        await outlast(turn)
    if turn.cancelled():
        return guard.result()
    if error := turn.exception():
        context.log.error("an agent's runner failed", run=request.run, exc_info=error)
        return Attempt(
            "error", TurnResult(failure="spawn", error=f"{type(error).__name__}: {error}")
        )
    return Attempt("error" if turn.result().failure else "finished", turn.result())
