"""Notices spend far above the usual rate, and says when it will reach a ceiling."""

from daemon.plugin import Context
from sentinels.burn.ceilings import CeilingRecorder
from sentinels.burn.detector import Burn, Settings

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    CeilingRecorder(context).start()
    context.watch(Burn(context.settings, lambda: context.config.zone))
