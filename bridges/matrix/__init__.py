"""Matrix as a channel: notices go to a room, and reactions, replies and commands come back."""

from bridges.matrix.settings import Settings, check_ready
from daemon.plugin import Context

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    check_ready(context.settings)
    from bridges.matrix.bridge import start  # it needs the extra

    start(context)
