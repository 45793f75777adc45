"""Removes what is left of runs that are landed or forgotten, or were never admitted."""

import asyncio
import contextlib
import os
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from daemon.base.home import Home
from daemon.base.tasks import despite_cancellation
from daemon.execution.anchors import Anchor
from daemon.execution.cell import remove_tree
from daemon.plugin import Context, Refusal
from sentinels.loop import admissions, aside, cleanup
from sentinels.loop.checkout import git_data, joined, refs
from sentinels.loop.landing import tidying
from sentinels.loop.model import Run
from sentinels.loop.records import WEEK, Records
from sentinels.loop.settings import Settings

JOB_HISTORY = 86400  # how long a job's run that left nothing keeps its conversation


async def sweep(
    context: Context[Settings], records: Records, is_busy: Callable[[str], bool]
) -> None:
    home = context.home
    for run_id in await asyncio.to_thread(admissions.begun, home):
        if not is_busy(run_id):
            settle = admissions.end if records.knows(run_id) else admissions.undo
            await asyncio.to_thread(settle, home, run_id)
    for run in (*records.open(), *records.landed()):
        if tidying.is_due(run):
            await tidying.tidy(context, records, run.id)
    for run in records.open():
        if _has_outstayed(run, context.now()):
            await _remove_empty_branch(context, records, run)
    for run_id, folders in (await asyncio.to_thread(_folders, home)).items():
        async with cleanup.lock(run_id):
            if not is_busy(run_id):
                with contextlib.suppress(Refusal, OSError):  # the next sweep tries again
                    await _sweep_up(context, records, run_id, folders)


def _has_outstayed(run: Run, now: float) -> bool:
    return run.closing == "empty" and not run.landed and now - (run.ended or now) > WEEK


async def _remove_empty_branch(context: Context[Settings], records: Records, run: Run) -> None:
    """If the owner has a use for the branch, it is theirs from now on."""
    async with cleanup.lock(run.id):
        if records.find(run.id) != run or run.landing or os.path.isdir(run.worktree or ""):
            return
        records.change(run.id, worktree=None, branch=None, closing="discard")
        with contextlib.suppress(Refusal, OSError):
            await despite_cancellation(asyncio.to_thread(cleanup.discard, context.home, run))


def _folders(home: Home) -> dict[str, set[Path]]:
    """By run: its cell, what is kept aside, and its anchor if the worktree is not there."""
    anchors = Anchor(home.worktrees / "any").folder.parent.glob("*")
    loose = (anchor for anchor in anchors if not (home.worktrees / anchor.name).exists())
    kept = (aside.folder(home, run_id) for run_id in aside.runs(home))
    found = defaultdict(set)
    for folder in (*home.cells.glob("*"), *loose, *kept):
        found[cleanup.run_of(folder.name)].add(folder)
    return found


async def _sweep_up(
    context: Context[Settings], records: Records, run_id: str, folders: set[Path]
) -> None:
    home, now = context.home, context.now()
    if run := records.find(run_id):
        if run.status != "ended" or run.landing or os.path.isdir(run.worktree or ""):
            return
        cell = home.cells / run_id
        if _keeps_history(run, now):
            folders.discard(cell)
        elif cell in folders:
            records.change(run_id, handle=None)  # if it is continued, the goal is given again
        if not _is_expired(run, now):
            folders.discard(aside.folder(home, run_id))
        if run.worktree and Anchor(Path(run.worktree)).folder in folders:  # removed by hand
            await despite_cancellation(asyncio.to_thread(cleanup.put_away, home, run))
    if folders:
        await despite_cancellation(asyncio.to_thread(_remove, home, run_id, folders))


def _is_expired(run: Run, now: float) -> bool:
    return bool(run.landed_at and now - (run.tidied or run.landed_at) > WEEK)


def _keeps_history(run: Run, now: float) -> bool:
    """As long as the owner may want to continue it."""
    if run.landed in ("merged", "dropped"):
        return run.landed == "dropped" and not _is_expired(run, now)
    return bool(run.branch) or not run.order.job or now - (run.ended or now) < JOB_HISTORY


def _remove(home: Home, run_id: str, folders: set[Path]) -> None:
    for folder in folders:
        if folder == aside.folder(home, run_id):
            remove_tree(aside.files(home, run_id))
            _delete_refs(aside.project(home, run_id), run_id)
        remove_tree(folder)


def _delete_refs(project: str, run_id: str) -> None:
    """Those of a call that is put off go when that is settled."""
    if project and os.path.lexists(f"{project}/.git"):
        prefix = f"refs/nightdesk/{run_id}/"
        own = (ref for ref in refs(project, prefix) if not ref.startswith(f"{prefix}outward/"))
        deletions = joined((f"delete {ref}" for ref in own), "\n")
        git_data(project, "update-ref", "--no-deref", "--stdin", stdin=deletions)
