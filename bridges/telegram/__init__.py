"""Telegram as a channel: notices go to the phone, and taps, replies and commands come back."""

from bridges.telegram.settings import Settings
from daemon.plugin import ConfigError, Context

__all__ = ["Settings", "setup"]


async def setup(context: Context) -> None:
    if not context.settings.token:
        raise ConfigError("telegram.token is not set; `nightdesk init` asks for one")
    from bridges.telegram.bridge import start  # checking a config needs no Telegram library

    start(context)
