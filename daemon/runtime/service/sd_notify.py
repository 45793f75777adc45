"""Tells systemd that the daemon is ready and alive. Without systemd it does nothing."""

import asyncio
import contextlib
import os
import socket


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link, contextlib.suppress(OSError):
            link.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)


async def feed_watchdog() -> None:
    """From the event loop, so that a loop that hangs gets the daemon restarted."""
    while limit := int(os.environ.get("WATCHDOG_USEC", "0")):
        notify("WATCHDOG=1")
        await asyncio.sleep(limit / 3e6)
