"""Notices when two agents pursue the same thing, or make changes that will conflict."""

from daemon.plugin import Context
from sentinels.overlap.sentinel import Sentinel
from sentinels.overlap.settings import Settings

__all__ = ["Settings", "setup"]


async def setup(context: Context) -> None:
    context.spawn(Sentinel(context).run())
