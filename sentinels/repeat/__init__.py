"""Notices an agent that goes round in circles. It tells the agent first, and then the owner."""

from daemon.plugin import Context
from sentinels.repeat.detector import Repeat, Settings

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    context.watch(Repeat(context.settings))
