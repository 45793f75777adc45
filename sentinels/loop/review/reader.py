"""Not built yet."""

from daemon.agents.supervision.supervisor import Supervisor
from daemon.plugin import Context
from sentinels.loop.model import Run
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings


async def objection(
    context: Context[Settings], records: Records, run: Run, supervisor: Supervisor
) -> str:
    """What a second agent has found in the run's diff; empty if nothing, or if none is set."""
    return ""
