"""Not built yet."""

from daemon.plugin import Context
from sentinels.loop.model import Run
from sentinels.loop.settings import Settings


async def objection(context: Context[Settings], run: Run) -> str:
    """What the agent is told if it has weakened tests; else empty."""
    return ""
