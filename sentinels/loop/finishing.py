"""Commits a run's work, and winds up a run that has its ending."""

import asyncio
import contextlib
import os
from dataclasses import replace

from daemon.base.tasks import despite_cancellation
from daemon.execution.git import NO_CHANGES
from daemon.plugin import Context, Refusal
from sentinels.loop import aside, cleanup, suggestions, work
from sentinels.loop.changes import RunChanges, changes_of
from sentinels.loop.journal import Journal
from sentinels.loop.keeping import byproducts, notes, rules
from sentinels.loop.model import Run
from sentinels.loop.outward.lag import mark_outdated
from sentinels.loop.preparation import discard
from sentinels.loop.records import Records
from sentinels.loop.review.finished import Finished
from sentinels.loop.settings import Settings


async def keep(
    context: Context[Settings], records: Records, run: Run, what: str
) -> work.Kept | str:
    """Commit the run's worktree. Returns what went wrong, if anything did."""
    order = run.order
    message = f"{what}: {order.title}\n\nMade by {order.agent} in nightdesk run {run.id}."
    try:
        kept = await despite_cancellation(asyncio.to_thread(work.keep, context, run, message))
    except (Refusal, OSError) as refusal:
        records.change(run.id, uncommitted=True)
        return f"The work is in {run.worktree}, but not committed: {refusal}"
    records.change(run.id, uncommitted=False, tip=kept.tip, seen_tip="", warnings=kept.warnings)
    return kept


async def finish(
    context: Context[Settings], records: Records, journal: Journal, finished: Finished, run: Run
) -> None:
    """After a crash it is done again."""
    if run.phase == "prepare" and not run.baseline:
        await discard(context, run)
        records.change(run.id, worktree=None, branch=None)
    elif run.phase == "prepare":  # it was continued, and has had no turn since
        await _note_what_is_aside(context, records, run)
    elif run.worktree and not run.closing and os.path.isdir(run.worktree):
        await _keep_the_rest(context, records, run)
    await _close(context, records, records.get(run.id))
    run = records.get(run.id)
    await mark_outdated(context, run)
    changes = await _changes(context, records, run)
    await finished.examine(run)
    advice = await suggestions.advice(context, run)
    with context.store.transaction():
        records.change(run.id, advice=advice)
        journal.ended(run.id, changes)
    if run.worktree and not run.uncommitted:
        context.spawn(_forget_checkpoints(context, run.worktree, run.conversations))


async def _keep_the_rest(context: Context[Settings], records: Records, run: Run) -> None:
    """Make the last commit, and decide what becomes of the worktree."""
    assert run.ending
    unfinished = run.phase != "ready" or run.retries > 0
    what = "Unfinished turn" if unfinished else f"Turn {run.turns}"
    kept = await keep(context, records, run, what)
    if isinstance(kept, str):
        ending = replace(run.ending, detail=f"{run.ending.detail} {kept}".strip())
        warnings = (*run.warnings, rules.ALL_UNCOMMITTED)
        records.change(run.id, closing="keep", ending=ending, warnings=warnings)
    else:
        await _close_if_empty(context, records, run, kept)


async def _close_if_empty(
    context: Context[Settings], records: Records, run: Run, kept: work.Kept
) -> None:
    try:
        ignored = await despite_cancellation(asyncio.to_thread(_all_that_it_holds, run, kept))
    except (Refusal, OSError):
        ignored = None
    if ignored is None:
        records.change(run.id, closing="keep")
    elif ignored:
        warnings = (*kept.warnings, rules.warning(ignored, rules.IGNORED))
        records.change(run.id, closing="keep", warnings=warnings)
    else:
        # A script that starts a run may go on to merge its branch, whatever that has.
        is_promised = not (run.order.queued or run.order.job)
        stays = is_promised or cleanup.is_visited(context, run)
        records.change(run.id, closing="empty" if stays else "discard", warnings=())


def _all_that_it_holds(run: Run, kept: work.Kept) -> list[str] | None:
    """The agent's ignored files, or None if it has left more than those. It blocks."""
    assert run.worktree
    if not work.has_only_ignored_files(run, kept):
        return None
    return sorted(byproducts.handmade(run.worktree, notes.load(run.worktree)))


async def _note_what_is_aside(context: Context[Settings], records: Records, run: Run) -> None:
    assert run.ending
    kept = aside.places(context.home, run.id)
    if kept and kept not in run.ending.detail:
        detail = f"{run.ending.detail} Its files that are not on the branch are in {kept}."
        records.change(run.id, ending=replace(run.ending, detail=detail.strip()))


async def _close(context: Context[Settings], records: Records, run: Run) -> None:
    if run.closing == "discard":
        await discard(context, run)
        records.change(run.id, worktree=None, branch=None)
    elif run.closing == "empty" and not cleanup.is_visited(context, run):
        with contextlib.suppress(Refusal, OSError):  # the sweep tries again
            removing = asyncio.to_thread(cleanup.remove_checkout, context.home, run)
            await despite_cancellation(removing)
    elif run.order.confined:
        more = await despite_cancellation(asyncio.to_thread(cleanup.close, context, run))
        records.change(run.id, warnings=(*run.warnings, *more))


async def _changes(context: Context[Settings], records: Records, run: Run) -> RunChanges:
    if run.closing == "empty":
        return RunChanges(diffstat=NO_CHANGES)
    if run.phase == "prepare" and run.branch:  # it was continued, and has what it had
        return RunChanges(diffstat=run.diffstat, diff=records.diff(run.id))
    with contextlib.suppress(Refusal, OSError):
        return await changes_of(context, records, run)
    return RunChanges()


async def _forget_checkpoints(
    context: Context[Settings], worktree: str, conversations: tuple[str, ...]
) -> None:
    """Each worktree's are a whole copy of the project, and the branch has all the work now."""
    with contextlib.suppress(Refusal):  # they then go when they are old
        await context.checkpoints.forget_worktree(worktree, conversations)
