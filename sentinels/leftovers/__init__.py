"""Reports what a conversation left behind when it ended. It never deletes or kills."""

from daemon.plugin import Context
from sentinels.leftovers.detector import Leftovers, Settings
from sentinels.leftovers.inspector import Inspector

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    Inspector(context).start()
    context.watch(Leftovers(context.settings))
