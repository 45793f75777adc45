"""Takes a run that has ended back into the queue."""

import os
from dataclasses import replace

from daemon.agents.supervision.billing import metered_cap
from daemon.budget.model import Ceiling
from daemon.plugin import Context, Invalid, Refusal
from sentinels.loop import planning
from sentinels.loop.model import Run
from sentinels.loop.settings import Settings


def reopened(
    context: Context[Settings], run: Run, words: str, *, max_usd: float | None, resolve: bool
) -> Run:
    """The run as it is to be queued. `max_usd` is a new cap on all its spend. Raises Refusal."""
    words = words.strip()
    _check_state(run, resolve)
    if "\0" in words or not (words or resolve):
        raise Invalid("there is no text to pass on")
    was = run
    if max_usd is not None:
        run = replace(run, order=replace(run.order, max_usd=max_usd))
    if cap := reached_cap(context, run):
        how = "`run_usd` or `run_tokens` under [budget]" if "run_" in cap.name else "--max-usd"
        raise Refusal(f"{cap.message} Raise that with {how} to go on.", code="BUDGET")
    if run.order.worktree and not run.branch:  # it held nothing, so it begins anew from its base
        run = replace(planning.placed(context.home, run), tip="", baseline=None, phase="prepare")
    elif run.worktree and not os.path.isdir(run.worktree):
        run = replace(run, phase="prepare")
    return replace(
        run,
        order=replace(run.order, queued=True),
        status="queued",
        phase="prepare" if run.phase == "prepare" else "ready",
        turns_before=run.turns,
        steering=(*run.steering, *filter(None, [words])),
        resolving=resolve,
        held="",
        before="",
        retries=0,
        closing="",
        ending=None,
        ended=None,
        advice="",
        refusal=None,
        landed=None,
        landed_at=None,
        landed_note="",
        was=was,
    )


def reached_cap(context: Context[Settings], run: Run) -> Ceiling | None:
    """A ceiling on this run alone, which no waiting would lift."""
    max_usd = run.order.max_usd
    metered = metered_cap(context, run.id, run.billing) if max_usd is None else None
    return context.budget.check_run(run.id, max_usd) or metered


def _check_state(run: Run, resolve: bool) -> None:
    if run.status != "ended":
        raise Refusal(f"Run {run.id} has not ended yet.")
    if run.landing:
        raise Refusal(f"Run {run.id} is busy: its {run.landing.action} is under way.", code="BUSY")
    if run.landed == "merged":
        raise Refusal(f"Run {run.id} is merged. Add a new task for more.", code="LANDED")
    if run.landed == "dropped":
        raise Refusal(f"Run {run.id} is dropped. Restore it first.", code="LANDED")
    if resolve and not (run.branch and run.base):
        raise Refusal(f"Run {run.id} has no branch and base that could conflict.")
