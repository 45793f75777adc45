"""Whether a run is confined, and its cell."""

from dataclasses import replace

from daemon.agents import outlook
from daemon.execution.cell import Cell
from daemon.execution.cell_check import check_walls
from daemon.plugin import AgentRunner, Context
from sentinels.loop import private_repository
from sentinels.loop.model import Run
from sentinels.loop.settings import Settings


def why_unconfined(context: Context[Settings], agent: str) -> str:
    """Why a run of this agent in a worktree cannot be confined; empty if it can."""
    runner = context.providers(AgentRunner)[agent]
    return outlook.why_unconfined(context.settings.confine, context.sandbox.obstacle(), runner)


def cell_of(context: Context[Settings], run: Run) -> Cell | None:
    """None for a run that is not confined. Its walls are tried before anything runs in it.

    Raises Refusal or OSError. It blocks.
    """
    if not (run.order.confined and run.worktree):
        return None
    cell = context.sandbox.cell(run.id, run.project, run.worktree, run.order.grants)
    cell.furnish()
    cell = replace(cell, overlays=private_repository.overlays(cell))
    checked = cell.folder / "checked"
    if not checked.exists():
        check_walls(cell)
        checked.touch()
    return cell
