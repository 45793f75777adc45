"""Tells systemd that the daemon is ready and alive. Without systemd it does nothing."""

import asyncio
import contextlib
import os
import socket


def notify(message: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):  # a socket in Linux's abstract namespace
        address = "\0" + address[1:]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link, contextlib.suppress(OSError):
        link.sendto(message.encode(), address)


async def feed_watchdog() -> None:
    """From the event loop, so that a loop that hangs gets the daemon restarted."""
    limit = int(os.environ.get("WATCHDOG_USEC", "0")) / 1e6
    if not limit:
        return
    while True:
        notify("WATCHDOG=1")
        await asyncio.sleep(limit / 3)
