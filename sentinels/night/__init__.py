"""Both ends of a night: the bedtime check and the morning report, with a heartbeat between."""

from daemon.plugin import Context
from sentinels.night import morning
from sentinels.night.commands import Commands
from sentinels.night.settings import Settings

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    settings = context.settings
    if settings.report_at is not None:
        context.spawn(morning.report_daily(context, settings.report_at))
    heartbeat = None
    if settings.heartbeat_url:
        from sentinels.night.heartbeat import Heartbeat  # httpx is slow to import

        heartbeat = Heartbeat(context)
        context.every(settings.heartbeat_every, heartbeat.beat)
    Commands(context, heartbeat).register()
