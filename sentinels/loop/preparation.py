"""What comes before the first turn."""

import asyncio
import contextlib
from dataclasses import dataclass

from daemon.base.tasks import despite_cancellation
from daemon.execution.process import base_environment, run_to_end
from daemon.plugin import Context, Invalid, Refusal
from sentinels.loop import checkout, worktree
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
        if run.worktree and run.branch:
            await despite_cancellation(
                asyncio.to_thread(worktree.add, run.project, run.worktree, run.branch)
            )
        if order.setup:
            ran = await run_script(context, run, "setup", order.setup)
            if not ran.passed:
                how = "ran out of time" if ran.status is None else f"exits {ran.status}"
                raise Invalid(f"the setup {how}: {ran.output[-1000:].strip()}")
        baseline = await asyncio.to_thread(checkout.baseline, run.workdir)
        first = await run_script(context, run, "check", order.check) if order.check else None
        if first and first.status in CANNOT_RUN:
            raise Invalid(f"the check cannot run: {first.output[-1000:].strip()}")
    except (Refusal, OSError) as error:
        return Prepared(problem=str(error))
    return Prepared(baseline=baseline, first_check=first)


async def discard(run: Run) -> None:
    """Undo `prepare`, for a run that never comes to a turn."""
    if run.worktree and run.branch:
        with contextlib.suppress(Refusal):
            await despite_cancellation(
                asyncio.to_thread(worktree.remove, run.project, run.worktree, run.branch)
            )


async def _check_syntax(name: str, script: str) -> None:
    argv = ("bash", "-n", "-O", "extglob", "-c", script)
    parsed = await run_to_end(argv, cwd="/", env=base_environment(), timeout=60)
    if parsed.status:
        raise Invalid(f"the {name} cannot run: {parsed.output.strip()}")
