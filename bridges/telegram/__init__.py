"""Telegram as a channel: notices go to the phone, and taps, replies and commands come back."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from bridges.telegram.settings import Settings
from daemon.plugin import ConfigError, Context

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    if not context.settings.token:
        raise ConfigError("telegram.token is not set; `nightdesk init` asks for one")
    # Telegram Passport's ciphers and httpx's own command line would hold 9 MiB for nothing.
    with _hidden("cryptography", "httpx._main"):
        from bridges.telegram.bridge import start
    start(context)


@contextlib.contextmanager
def _hidden(*optional: str) -> Iterator[None]:
    """Within the block, modules that are not loaded yet look as if they were not installed."""
    absent: dict[str, Any] = {name: None for name in optional if name not in sys.modules}
    sys.modules.update(absent)
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]
