"""Commits a run's work, and winds up a run that has its ending."""

import asyncio
import contextlib
import os
from dataclasses import replace

from daemon.base.tasks import despite_cancellation
from daemon.plugin import Context, Refusal
from sentinels.loop import cleanup, suggestions, work
from sentinels.loop.changes import RunChanges, changes_of
from sentinels.loop.journal import Journal
from sentinels.loop.keeping import rules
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
    records.change(run.id, uncommitted=False, tip=kept.tip, warnings=kept.warnings)
    return kept


async def finish(
    context: Context[Settings], records: Records, journal: Journal, finished: Finished, run: Run
) -> None:
    """After a crash it is done again."""
    if run.phase == "prepare" and run.tip:  # continued, and stopped before it had a checkout again
        with contextlib.suppress(Refusal, OSError):
            await despite_cancellation(
                asyncio.to_thread(cleanup.remove_checkout, context.home, run)
            )
    elif run.phase == "prepare":
        await discard(context, run)
        records.change(run.id, worktree=None, branch=None)
    elif run.worktree and not run.closing and os.path.isdir(run.worktree):
        await _keep_the_rest(context, records, run)
    await _close(context, records, records.get(run.id))
    run = records.get(run.id)
    await mark_outdated(context, run)
    changes = RunChanges()
    with contextlib.suppress(Refusal, OSError):
        changes = await changes_of(context, run)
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
        # Nobody drops a job's runs. Whoever starts one by hand is promised its branch.
        is_litter = kept.is_empty and run.order.job
        records.change(run.id, closing="discard" if is_litter else "keep")


async def _close(context: Context[Settings], records: Records, run: Run) -> None:
    if run.closing == "discard":
        await discard(context, run)
        records.change(run.id, worktree=None, branch=None, warnings=())
    elif run.order.confined:
        more = await despite_cancellation(asyncio.to_thread(cleanup.close, context, run))
        records.change(run.id, warnings=(*run.warnings, *more))


async def _forget_checkpoints(
    context: Context[Settings], worktree: str, conversations: tuple[str, ...]
) -> None:
    """Each worktree's are a whole copy of the project, and the branch has all the work now."""
    with contextlib.suppress(Refusal):  # they then go when they are old
        await context.checkpoints.forget_worktree(worktree, conversations)
