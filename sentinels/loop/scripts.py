"""Runs a run's setup and its check: in its cell, or else in the jobs' sandbox."""

import asyncio
from dataclasses import replace
from typing import Literal

from daemon.base.masking import mask
from daemon.execution.doors import Opening
from daemon.plugin import Context, Refusal
from sentinels.loop import network
from sentinels.loop.confinement import cell_of
from sentinels.loop.model import Checked, Run
from sentinels.loop.settings import Settings

CANNOT_RUN = (126, 127)  # the shell's "not executable" and "not found"


async def run_check(context: Context[Settings], run: Run, script: str) -> Checked:
    try:
        return await run_script(context, run, "check", script)
    except (Refusal, OSError) as error:
        return Checked(status=CANNOT_RUN[0], output=str(error))


async def run_script(
    context: Context[Settings], run: Run, step: Literal["setup", "check"], script: str
) -> Checked:
    """Raises Refusal or OSError."""
    grants = run.order.grants
    if step == "setup" and context.settings.setup_network:
        grants = replace(grants, network=True)
    timeout = context.settings.check_timeout
    if cell := await asyncio.to_thread(cell_of, context, run):
        opening = network.opening(context, run, step) | Opening(env=grants.env)
        done = await cell.run(script, run.workdir, timeout=timeout, opening=opening)
    else:
        cache = f"loop:{run.project}"
        done = await context.sandbox.run(script, run.workdir, grants, cache=cache, timeout=timeout)
    hint = grants.hint(done.output) if done.status else ""
    return Checked(status=done.status, output=f"{mask(done.output).rstrip()}\n{hint}".strip("\n"))
