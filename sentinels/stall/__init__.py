"""Notices a conversation that has gone silent in mid-turn, or sits in one call for far too long."""

from daemon.plugin import Context
from sentinels.stall.detector import Settings, Stall

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    context.watch(Stall(context.settings))
