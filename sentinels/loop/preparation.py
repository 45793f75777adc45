"""What comes before the first turn."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from daemon.base.tasks import despite_cancellation
from daemon.execution.process import base_environment, run_to_end
from daemon.plugin import Context, Invalid, Refusal
from sentinels.loop import checkout, cleanup, worktree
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
    first_check: Checked | None = None


async def prepare(context: Context[Settings], run: Run) -> Prepared:
    """Make the worktree, set it up and try the check. After a crash it is done again."""
    order = run.order
    try:
        for name, script in (("check", order.check), ("setup", order.setup)):
            if script:
                await _check_syntax(name, script)
        baseline = None
        if run.worktree:
            baseline = await despite_cancellation(asyncio.to_thread(_make_worktree, context, run))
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
    return Prepared(baseline=baseline, first_check=first)


def _make_worktree(context: Context[Settings], run: Run) -> Baseline:
    assert run.worktree and run.branch
    cleanup.discard(context.home, run)  # a crash may have left half of one
    worktree.add(run.project, run.worktree, run.branch)
    cell_of(context, run)
    return checkout.worktree_baseline(run.worktree)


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


async def _check_syntax(name: str, script: str) -> None:
    argv = ("bash", "-n", "-O", "extglob", "-c", script)
    parsed = await run_to_end(argv, cwd="/", env=base_environment(), timeout=60)
    if parsed.status:
        raise Invalid(f"the {name} cannot run: {parsed.output.strip()}")
