"""Not built yet."""

from daemon.plugin import Context
from sentinels.loop.model import Run
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings


async def prepare(context: Context[Settings], records: Records, run: Run) -> None:
    """Ready the run for a turn that resolves its conflict. Raises Refusal or OSError."""
    records.change(run.id, resolving=False)
