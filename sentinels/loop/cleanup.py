"""Removes a run's checkout, branch and cell, and makes the checkout anew. Most of this blocks."""

import asyncio
import contextlib
import os
from collections.abc import Iterable
from weakref import WeakValueDictionary

from daemon.base.calls import within
from daemon.base.home import Home
from daemon.execution.cell import remove_tree
from daemon.plugin import Context, Grants, Refusal
from sentinels.loop import aside, worktree
from sentinels.loop.checkout import git
from sentinels.loop.keeping import rules
from sentinels.loop.keeping.disarm import disarm
from sentinels.loop.model import Run, RunWarning
from sentinels.loop.settings import Settings

_HISTORY = "agent"  # in a cell: the conversation that Continue takes up

_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


def lock(run_id: str) -> asyncio.Lock:
    """Held while a run's checkout is made, and while what an ended run has left is removed."""
    return _locks.setdefault(run_id, asyncio.Lock())


def is_visited(context: Context[Settings], run: Run) -> bool:
    """Whether a live conversation of the owner's is in its checkout. Only on the event loop."""
    root = run.worktree
    if not (root and os.path.isdir(root)):
        return False
    owners = (who for who in context.conversations.live() if not (who.run or who.host))
    return any(within(who.cwd, root) or who.project == root for who in owners)


def check_out(home: Home, run: Run, commit: str) -> None:
    """One that has worked before gets back what it had. Raises Refusal or OSError."""
    assert run.worktree and run.branch
    if not (run.baseline and worktree.is_whole(run.worktree)):
        # A crash may have left half of one.
        (put_away if run.baseline else remove_checkout)(home, run)
        worktree.add(run.project, run.worktree, run.branch, commit)
    if run.baseline:
        aside.bring_back(home, run)


def discard(home: Home, run: Run) -> None:
    """Of a run that has no work: the worktree and the branch. Raises Refusal or OSError."""
    remove_checkout(home, run)
    owners = filter(None, (run.tip, run.handover.commit if run.handover else ""))
    if run.branch and not worktree.has_own_commits(run.project, run.branch, *owners):
        git(run.project, "branch", "-D", run.branch, accept=128)


def put_away(home: Home, run: Run) -> None:
    """Remove the checkout, and keep aside what only it has. Raises Refusal or OSError."""
    assert run.worktree
    if worktree.is_whole(run.worktree):
        aside.take(home, run)
        # In one step, since what a kill had left of it would look like the owner's deletions.
        removed = aside.folder(home, run.id) / "removed"
        remove_tree(removed)
        os.rename(run.worktree, removed)
    if not os.path.isdir(run.worktree):
        aside.take_notes(home, run)
    remove_checkout(home, run)
    remove_tree(aside.folder(home, run.id) / "removed")


def remove_checkout(home: Home, run: Run) -> None:
    """The branch stays, and so does the agent's history in the cell. Raises Refusal or OSError."""
    empty_cell(home, run.id)
    if run.worktree:
        worktree.remove_checkout(run.project, run.worktree)


def empty_cell(home: Home, run_id: str) -> None:
    """Of all but the agent's history. The rest is made again when it is needed."""
    cell = home.cells / run_id
    for entry in list(cell.glob("*")):
        if entry.name != _HISTORY:
            remove_tree(entry)
    with contextlib.suppress(OSError):  # there is some
        (cell / _HISTORY).rmdir()
    with contextlib.suppress(OSError):
        cell.rmdir()


def close(context: Context[Settings], run: Run) -> list[RunWarning]:
    """Make the worktree of a confined run that is over safe to open."""
    if not run.worktree:
        return []
    armed = disarm(run.worktree, context.sandbox.protected)
    with contextlib.suppress(Refusal, OSError):
        remove_tree(context.sandbox.cell(run.id, run.project, run.worktree, Grants()).temp)
    return rules.warnings(armed)


def run_of(folder: str) -> str:
    """The name of a worktree, an anchor or a cell ends in its run's id."""
    return folder.rpartition("-")[2]


def anchor_all(runs: Iterable[Run]) -> None:
    """For the worktrees that are older than anchors."""
    for run in runs:
        if run.worktree and os.path.isdir(run.worktree):
            with contextlib.suppress(Refusal, OSError):
                worktree.anchor(run.project, run.worktree)
