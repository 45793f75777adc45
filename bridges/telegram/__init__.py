"""Telegram as a channel: notices go to the phone, and taps, replies and commands come back."""

from bridges.telegram.settings import Settings
from daemon.base.imports import hidden
from daemon.plugin import ConfigError, Context

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    if not context.settings.token:
        raise ConfigError("telegram.token is not set; `nightdesk init` asks for one")
    # Telegram Passport's ciphers and httpx's own command line would hold 9 MiB for nothing.
    with hidden("cryptography", "httpx._main"):
        from bridges.telegram.bridge import start
    start(context)
