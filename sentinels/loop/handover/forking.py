"""Gives a run the session in which it goes on with the owner's conversation."""

import asyncio

from daemon.base.tasks import despite_cancellation
from daemon.execution.cell import Cell
from daemon.plugin import Context
from sentinels.loop.handover import storage
from sentinels.loop.handover.obstacles import histories_for
from sentinels.loop.model import Run
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings


async def with_fork(
    context: Context[Settings], records: Records, run: Run, cell: Cell | None
) -> Run:
    """The handle is stored before the first turn, so every attempt at it resumes the fork.

    Raises Refusal or OSError.
    """
    if run.handle or not run.handover:
        return run
    histories = histories_for(context, run.order.agent)

    def fork() -> str:
        return histories.fork(storage.history(context.home, run.id), run.workdir, cell)

    return records.change(run.id, handle=await despite_cancellation(asyncio.to_thread(fork)))
