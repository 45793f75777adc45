"""Not built yet."""

from daemon.plugin import Context
from sentinels.loop.journal import Journal
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings


async def notice(context: Context[Settings], records: Records, journal: Journal) -> None:
    """Record the open runs whose branch the owner has merged or deleted."""
