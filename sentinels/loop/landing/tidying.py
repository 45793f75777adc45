"""Removes the checkout and the branch of a run that has landed, and says what is kept of them."""

import asyncio
import os
from dataclasses import replace
from typing import Any

from daemon.base.home import Home
from daemon.base.tasks import despite_cancellation
from daemon.execution.cell import remove_tree
from daemon.plugin import Context, Refusal
from sentinels.loop import aside, cleanup
from sentinels.loop.branch import contains
from sentinels.loop.checkout import git, resolve
from sentinels.loop.landing.model import Attempt
from sentinels.loop.messages import Messages
from sentinels.loop.model import Run
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings


def held_tip(run: Run) -> str:
    """The ref that keeps its commits from `git gc` while it has no branch."""
    return f"refs/{run.branch}/landed"


def is_due(run: Run) -> bool:
    """A run that is published, or has left nothing, loses only its checkout."""
    if run.status != "ended" or run.landing or not run.worktree:
        return False
    if not run.has_branch:
        return not run.tidied
    return bool(run.landed or run.closing == "empty") and os.path.isdir(run.worktree)


async def tidy(context: Context[Settings], records: Records, run_id: str) -> None:
    """It can be called at any time. What it cannot do now, the sweep tries again."""
    async with cleanup.lock(run_id):
        run = records.find(run_id)
        if not (run and is_due(run)):
            return
        changes = await _clear_away(context, records, run)
        now = records.find(run_id)
        if not (now and now.landed and now.landed_at == run.landed_at):
            return
        note = f"{now.landed_note.removesuffix(now.remains).strip()} {changes['remains']}".strip()
        with context.store.transaction():
            tidier = records.save(replace(now, landed_note=note, **changes))
            if note != now.landed_note:
                Messages(context, records).changed(tidier)


async def before_recording(attempt: Attempt, landed: Run) -> dict[str, Any]:
    """For an action whose own note is to say what remains. Returns the changes to the run."""
    async with cleanup.lock(landed.id):
        return await _clear_away(attempt.context, attempt.records, landed)


async def _clear_away(context: Context[Settings], records: Records, run: Run) -> dict[str, Any]:
    if cleanup.is_visited(context, run):
        return {"remains": f"{run.worktree} stays until your conversation in there has ended."}
    # If it is continued from here on, its preparation waits for the lock and makes a checkout.
    records.change(run.id, phase="prepare")
    waiting = (*records.open(), *records.unfinished(), *records.queued())
    is_a_base = any(other.base == run.branch for other in waiting)
    tidied = None
    try:
        removing = asyncio.to_thread(_remove, context.home, run, is_a_base)
        words = [await despite_cancellation(removing)]
        tidied = None if run.has_branch else context.now()
    except (Refusal, OSError) as error:
        words = [f"Not all of it could be removed yet: {str(error).rstrip('.')}."]
    if kept := aside.places(context.home, run.id):
        words.append(f"Files that were only in its checkout are kept for a week in {kept}.")
    return {"tidied": tidied, "remains": " ".join(words).strip()}


def _remove(home: Home, run: Run, is_a_base: bool) -> str:
    """Returns a sentence if the branch has to stay."""
    aside.begin(home, run)
    cleanup.put_away(home, run)
    if run.has_branch:
        return ""
    if run.landed == "merged":
        remove_tree(home.cells / run.id)
    why = "another task has it as its base" if is_a_base else _delete_branch(run)
    return why and f"The branch {run.branch} stays, since {why}."


def _delete_branch(run: Run) -> str:
    """Returns why not, if the owner has a use for it. Raises Refusal. It blocks."""
    assert run.branch
    project, ref = run.project, f"refs/heads/{run.branch}"
    found = git(project, "for-each-ref", "--format=%(objectname) %(worktreepath)", ref)
    tip, _, place = found.partition(" ")
    if last := tip or last_tip(run):
        git(project, "update-ref", "--no-deref", held_tip(run), last)
    if not tip:
        return ""
    if place:
        return f"it is checked out in {place}"
    if tip not in (run.tip, run.seen_tip) and not _is_in_base(run, tip):
        return "it has moved since"
    git(project, "branch", "-D", run.branch)
    return ""


def last_tip(run: Run) -> str:
    """Of a branch that is deleted, if git still has it."""
    began = run.baseline and run.baseline.commit  # it may have ended before its first commit
    known = filter(None, (held_tip(run), run.seen_tip, run.tip or began))
    return next(filter(None, (resolve(run.project, f"{one}^{{commit}}") for one in known)), "")


def _is_in_base(run: Run, tip: str) -> bool:
    return contains(run.project, f"refs/heads/{run.base}" if run.base else "HEAD", tip)
