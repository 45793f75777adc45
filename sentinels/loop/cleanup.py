"""Removes what runs no longer need. All of this blocks."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from daemon.base.home import Home
from daemon.execution.anchors import Anchor
from daemon.execution.cell import remove_tree
from daemon.plugin import Context, Grants, Refusal
from sentinels.loop import worktree
from sentinels.loop.keeping import rules
from sentinels.loop.keeping.disarm import disarm
from sentinels.loop.model import Run, RunWarning
from sentinels.loop.settings import Settings


def discard(home: Home, run: Run) -> None:
    """Of a run that has no work: the worktree, the branch and the cell. Raises Refusal."""
    remove_tree(home.cells / run.id)
    if run.worktree and run.branch:
        worktree.remove(run.project, run.worktree, run.branch)


def remove_checkout(home: Home, run: Run) -> None:
    """The branch stays, and so does the agent's history in the cell. Raises Refusal or OSError."""
    remove_tree(home.cells / run.id / "git")
    if run.worktree:
        worktree.remove_checkout(run.project, run.worktree)


def close(context: Context[Settings], run: Run) -> list[RunWarning]:
    """Make the worktree of a confined run that is over safe to open."""
    if not run.worktree:
        return []
    armed = disarm(run.worktree, context.sandbox.protected)
    with contextlib.suppress(Refusal, OSError):
        remove_tree(context.sandbox.cell(run.id, run.project, run.worktree, Grants()).temp)
    return rules.warnings(armed)


def spare_folders(home: Home) -> list[Path]:
    """The cells and the anchors whose worktree is gone, or not yet there."""
    worktrees = {path.name for path in home.worktrees.glob("*")}
    runs = {run_of(name) for name in worktrees}
    anchors = Anchor(home.worktrees / "any").folder.parent
    return [
        *(cell for cell in home.cells.glob("*") if cell.name not in runs),
        *(anchor for anchor in anchors.glob("*") if anchor.name not in worktrees),
    ]


def run_of(folder: str) -> str:
    """The name of a worktree, an anchor or a cell ends in its run's id."""
    return folder.rpartition("-")[2]


def anchor_all(runs: Iterable[Run]) -> None:
    """For the worktrees that are older than anchors."""
    for run in runs:
        if run.worktree and os.path.isdir(run.worktree):
            with contextlib.suppress(Refusal, OSError):
                worktree.anchor(run.project, run.worktree)
