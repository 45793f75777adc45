"""Not built yet."""

from daemon.plugin import Context
from sentinels.loop.model import Run
from sentinels.loop.settings import Settings


async def advice(context: Context[Settings], run: Run) -> str:
    """For a run that has its ending: the settings that its project lacks, if it has failed."""
    return ""
