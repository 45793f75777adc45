"""Both ends of a night: the bedtime check and the morning report, with a heartbeat between."""

from daemon.plugin import Context
from sentinels.night import commands, morning
from sentinels.night.settings import Settings

__all__ = ["Settings", "setup"]


async def setup(context: Context) -> None:
    commands.register(context)
    if context.settings.report_at is not None:
        context.spawn(morning.report_daily(context, context.settings.report_at))
    if context.settings.heartbeat_url:
        from sentinels.night.heartbeat import Heartbeat

        context.every(context.settings.heartbeat_every, Heartbeat(context).beat)
