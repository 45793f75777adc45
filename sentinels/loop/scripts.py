"""Runs a run's setup and its check: in its cell, or else in the jobs' sandbox."""

import asyncio
from dataclasses import replace

from daemon.base.masking import mask
from daemon.execution.cell import Cell
from daemon.execution.doors import CLOSED
from daemon.network.warden import hint_for
from daemon.plugin import Context, Refusal
from sentinels.loop.confinement import cell_of
from sentinels.loop.keeping.notes import Script
from sentinels.loop.model import Checked, Run
from sentinels.loop.network import RunWarden
from sentinels.loop.settings import Settings

CANNOT_RUN = (126, 127)  # the shell's "not executable" and "not found"


async def run_check(context: Context[Settings], run: Run, script: str) -> Checked:
    try:
        return await run_script(context, run, "check", script)
    except (Refusal, OSError) as error:
        return Checked(status=CANNOT_RUN[0], output=str(error))


async def run_script(context: Context[Settings], run: Run, step: Script, script: str) -> Checked:
    """Raises Refusal or OSError."""
    cell = await asyncio.to_thread(cell_of, context, run)
    return await run_script_in(context, run, cell, step, script)


async def run_script_in(
    context: Context[Settings], run: Run, cell: Cell | None, step: Script, script: str
) -> Checked:
    """`cell` is None only for a run that is not confined. Raises Refusal or OSError."""
    settings = context.settings
    grants = run.order.grants
    grants = replace(grants, hosts=(*settings.hosts_for(run.order.cwd), *grants.hosts))
    if step == "setup" and settings.setup_network:
        grants = replace(grants, network=True)
    timeout = settings.check_timeout
    warden = RunWarden(context, run, step) if cell or grants.is_proxied else None
    opening = warden.opening() if warden else CLOSED
    if cell:
        grants = replace(grants, sandbox=True)
        done = await cell.run(script, run.folder_of(step), timeout=timeout, opening=opening)
    else:
        cache = f"loop:{run.project}"
        done = await context.sandbox.run(
            script, run.folder_of(step), grants, cache=cache, timeout=timeout, opening=opening
        )
    hint = hint_for(done.output, grants, warden) if done.status else ""
    return Checked(status=done.status, output=f"{mask(done.output).rstrip()}\n{hint}".strip("\n"))
