"""Drops a run's work, and brings it back within a week."""

import asyncio
import contextlib
import os
from dataclasses import replace

from daemon.base.home import Home
from daemon.base.tasks import despite_cancellation
from daemon.plugin import Context, Refusal
from sentinels.loop import aside, cleanup
from sentinels.loop.checkout import git, resolve
from sentinels.loop.landing import by_hand, tidying
from sentinels.loop.landing.model import Attempt, Outcome
from sentinels.loop.model import Run
from sentinels.loop.outward.reports import asked_by
from sentinels.loop.settings import Settings

_WITHDRAWN = "its run was dropped"


async def drop(attempt: Attempt) -> Outcome:
    """It is never refused. What cannot be removed now goes later."""
    context, run = attempt.context, attempt.run
    if not run.branch:
        _withdraw_calls(context, run)
        return Outcome("dropped", "Dropped. It had left nothing.")
    if not attempt.progress:
        for _, seen in await asyncio.to_thread(by_hand.look, run.project, [run]):
            if seen.landed == "merged" and not run.uncommitted:
                note = f"{seen.note} A drop does not take that back; `git revert` does."
                return Outcome("merged", note, {"seen_tip": seen.tip})
    _withdraw_calls(context, run)
    if "tip" not in attempt.progress:
        tip = ""
        with contextlib.suppress(Refusal):  # the project may be gone
            tip = await asyncio.to_thread(resolve, run.project, f"refs/heads/{run.branch}")
        attempt.note(tip=tip or run.seen_tip or run.tip)
    dropped = replace(run, landed="dropped", seen_tip=attempt.progress["tip"])
    changes = await tidying.before_recording(attempt, dropped)
    words = ["Dropped. It can be restored for a week."]
    if run.landed == "published" or run.pull_request:
        words.append("What was published stays on the remote.")
    note = " ".join((*words, changes["remains"])).strip()
    return Outcome("dropped", note, {**changes, "seen_tip": dropped.seen_tip})


def _withdraw_calls(context: Context[Settings], run: Run) -> None:
    """Also one that is allowed and waits for another, since it would now be free to run."""
    assert run.landing
    with context.store.transaction(durable=True):
        for approval in asked_by(context, run.id):
            if approval.result == "due":
                context.approvals.finish(approval.id, "failed", f"It was not run: {_WITHDRAWN}.")
        for approval in context.approvals.put_off_in(run.id):
            context.approvals.cancel(approval.id, run.landing.by, _WITHDRAWN)


async def restore(attempt: Attempt) -> Outcome:
    home = attempt.context.home
    if not attempt.run.branch:
        return Outcome(None, "Restored. It has no branch, and can be continued.")
    async with cleanup.lock(attempt.run.id):
        run = attempt.records.get(attempt.run.id)  # it may have been tidied meanwhile
        tip, trouble = await despite_cancellation(asyncio.to_thread(_bring_back, home, run))
    note = f"Restored the branch {run.branch}. {trouble}".strip()
    return Outcome(None, note, {"tidied": None, "remains": "", "seen_tip": tip})


def _bring_back(home: Home, run: Run) -> tuple[str, str]:
    """The branch's tip, and what is not as it was. Raises Refusal."""
    if not os.path.lexists(f"{run.project}/.git"):
        raise Refusal(f"Run {run.id} cannot be restored: there is no repository at {run.project}.")
    ref = f"refs/heads/{run.branch}"
    tip = resolve(run.project, ref)
    if not tip:
        tip = tidying.last_tip(run)
        if not tip:
            raise Refusal(f"Run {run.id} cannot be restored: git no longer has its commits.")
        git(run.project, "update-ref", "--no-deref", "-m", "nightdesk: restored", ref, tip, "")
    words = []
    try:
        git(run.project, "update-ref", "--no-deref", "-d", tidying.held_tip(run))
        cleanup.check_out(home, run, tip)
    except (Refusal, OSError) as error:
        words.append(f"It has no checkout: {str(error).rstrip('.')}.")
    if kept := aside.places(home, run.id):
        words.append(f"Files that were only in its checkout are in {kept}.")
    return tip, " ".join(words)
