"""What comes before the first turn."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from daemon.base.tasks import despite_cancellation
from daemon.plugin import Context, Invalid, Refusal
from sentinels.loop import checkout, cleanup, planning
from sentinels.loop.confinement import cell_of
from sentinels.loop.keeping import byproducts
from sentinels.loop.keeping.notes import Script
from sentinels.loop.model import Baseline, Checked, Run
from sentinels.loop.scripts import CANNOT_RUN, run_script
from sentinels.loop.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Prepared:
    problem: str = ""  # why the run cannot start
    baseline: Baseline | None = None
    tip: str = ""  # of the branch, if that begins with more than the baseline
    first_check: Checked | None = None


async def prepare(context: Context[Settings], run: Run, earlier: Run | None = None) -> Prepared:
    """Make the worktree, set it up and try the check. After a crash it is done again.

    So it is for a run that is continued after its checkout was removed. `earlier` is the run from
    whose result it starts.
    """
    order = run.order
    try:
        baseline, tip = None, ""
        if run.worktree:
            async with cleanup.lock(run.id):
                making = asyncio.to_thread(_make_worktree, context, run, earlier)
                baseline, tip = await despite_cancellation(making)
        if order.setup:
            async with writing(run, "setup"):
                await _set_up(context, run, order.setup)
        baseline = baseline or await asyncio.to_thread(checkout.baseline, run.workdir)
        first = None
        if order.check:
            async with writing(run, "check"):
                first = await run_script(context, run, "check", order.check)
        if first and first.status in CANNOT_RUN:
            raise Invalid(f"the check cannot run: {first.output[-1000:].strip()}")
    except (Refusal, OSError) as error:
        return Prepared(problem=str(error))
    return Prepared(baseline=baseline, tip=tip, first_check=first)


def _make_worktree(
    context: Context[Settings], run: Run, earlier: Run | None
) -> tuple[Baseline, str]:
    root = run.worktree
    assert root
    if run.baseline and not run.tip:  # stored without it
        run = replace(run, tip=checkout.resolve(run.project, f"refs/heads/{run.branch}"))
    begins, tip = planning.starting_point(run, earlier)
    cleanup.check_out(context.home, run, tip or begins)
    if not os.path.isdir(run.workdir):
        folder = os.path.relpath(run.workdir, root)
        raise Invalid(f"the folder {folder} is not in the commit that the run begins with")
    cell_of(context, run)
    return checkout.worktree_baseline(root, begins), tip


async def _set_up(context: Context[Settings], run: Run, script: str) -> None:
    ran = await run_script(context, run, "setup", script)
    if not ran.passed:
        how = "ran out of time" if ran.status is None else f"exits {ran.status}"
        raise Invalid(f"the setup {how}: {ran.output[-1000:].strip()}")


@contextlib.asynccontextmanager
async def writing(run: Run, script: Script) -> AsyncIterator[None]:
    """What appears in the run's worktree meanwhile is not the agent's work."""
    if run.worktree:
        with contextlib.suppress(Refusal, OSError):  # the next commit then fails, and says why
            await despite_cancellation(asyncio.to_thread(byproducts.begin, run.worktree, script))
    yield
    if run.worktree:
        with contextlib.suppress(Refusal, OSError):
            await despite_cancellation(asyncio.to_thread(byproducts.end, run.worktree))


async def discard(context: Context[Settings], run: Run) -> None:
    """Undo `prepare`, for a run that has no work."""
    with contextlib.suppress(Refusal, OSError):
        await despite_cancellation(asyncio.to_thread(cleanup.discard, context.home, run))
