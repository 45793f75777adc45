"""Whether a run is confined, and its cell."""

from dataclasses import replace

from daemon.execution.cell import Cell
from daemon.plugin import AgentRunner, Context
from sentinels.loop import private_repository
from sentinels.loop.model import Run
from sentinels.loop.settings import Settings


def why_unconfined(context: Context[Settings], agent: str) -> str:
    """Why a run of this agent in a worktree cannot be confined; empty if it can."""
    if not context.settings.confine:
        return "`confine` is off under [loop]"
    if obstacle := context.sandbox.obstacle():
        return obstacle.cause
    runner = context.providers(AgentRunner)[agent]
    if problem := getattr(runner, "confinement_problem", None):
        return str(problem())
    return f"the bridge {agent} cannot confine its agent"


def cell_of(context: Context[Settings], run: Run) -> Cell | None:
    """None for a run that is not confined. Raises Refusal or OSError. It blocks."""
    if not (run.order.confined and run.worktree):
        return None
    cell = context.sandbox.cell(run.id, run.project, run.worktree, run.order.grants)
    cell.furnish()
    return replace(cell, overlays=private_repository.overlays(cell))
