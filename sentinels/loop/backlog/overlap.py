"""Not built yet."""

from daemon.plugin import Context
from sentinels.loop.model import Run
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings


async def compare(context: Context[Settings], records: Records, run: Run) -> None:
    """Have the overlap sentinel, if it is on, compare a task with the other work."""
