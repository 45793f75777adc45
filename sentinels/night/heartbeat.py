"""Pings an outside monitor, which raises the alarm when the pings stop."""

import asyncio
import contextlib
import os
import socket
import sqlite3
import ssl
from typing import Any

from daemon.base.clock import iso
from daemon.base.proxies import get_through, proxy_for
from daemon.plugin import ConfigError, Context
from sentinels.night.settings import Settings

PATIENCE = 10
TOLD_AFTER = 3  # failures in a row


class Heartbeat:
    """Sends the pings, and keeps how the last one went for the status and the bedtime check."""

    def __init__(self, context: Context[Settings]) -> None:
        self._context = context
        self._certificates = ssl.create_default_context()  # the system's, for a private monitor
        self._failures = 0
        self.problem = ""
        self.last_answered: float | None = None
        context.status_section("heartbeat", self._section, self._lines)

    async def beat(self) -> None:
        context = self._context
        self.problem = await _ping(context.settings.heartbeat_url, self._certificates)
        self._failures = self._failures + 1 if self.problem else 0
        # The pings go on while the database is full or locked, which the core reports by itself.
        with contextlib.suppress(sqlite3.OperationalError):
            if not self.problem:
                self.last_answered = context.now()
                context.recovered("heartbeat")
            elif self._failures == TOLD_AFTER:
                # The monitor raises the alarm. This only says why, so it need make no sound.
                title = "The heartbeat does not reach its monitor"
                context.notices.incident(
                    context.name, "heartbeat", title, self.problem, priority="routine"
                )

    def _section(self) -> dict[str, Any]:
        last = iso(self.last_answered) if self.last_answered else None
        return {"last": last, "problem": self.problem}

    def _lines(self) -> list[str]:
        return [f"Heartbeat: {self.problem}"] if self.problem else []


async def _ping(url: str, certificates: ssl.SSLContext) -> str:
    """What went wrong, if anything. It never quotes an error, which may hold the address."""
    try:
        proxy = proxy_for(url)
    except ConfigError as error:
        return str(error)
    try:
        async with asyncio.timeout(PATIENCE), get_through(proxy, url, certificates) as reply:
            return "" if reply.status_code < 300 else f"the monitor answered {reply.status_code}"
    except TimeoutError:
        return f"the monitor did not answer within {PATIENCE}s"
    except Exception as error:  # httpx passes on what its SOCKS and TLS libraries raise
        through = " through the proxy" if proxy else ""
        return f"the monitor cannot be reached{through} ({_cause(error)})"


def _cause(error: BaseException) -> str:
    if isinstance(error, ssl.SSLError):
        return "its TLS connection or certificate failed"
    if isinstance(error, socket.gaierror):
        return "the name cannot be resolved"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    earlier = error.__cause__ or error.__context__
    return _cause(earlier) if earlier else type(error).__name__
