"""Pings an outside monitor, which raises the alarm when the pings stop."""

import contextlib
import os
import sqlite3
from typing import Any

import aiohttp

from daemon.plugin import Context, iso

PATIENCE = 10
TOLD_AFTER = 3  # failures in a row


class Heartbeat:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._failures, self._problem = 0, ""
        self._last: float | None = None
        context.status_section("heartbeat", self._section, self._lines)

    async def beat(self) -> None:
        context = self._context
        self._problem = await _ping(context.settings.heartbeat_url)
        self._failures = self._failures + 1 if self._problem else 0
        with contextlib.suppress(sqlite3.OperationalError):
            if not self._problem:
                self._last = context.now()
                context.recovered("heartbeat")
            elif self._failures == TOLD_AFTER:
                # Routine: the monitor does the ringing, and this only says why.
                title = "The heartbeat does not reach its monitor"
                context.notices.incident(
                    context.name, "heartbeat", title, self._problem, priority="routine"
                )

    def _section(self) -> dict[str, Any]:
        return {"last": self._last and iso(self._last), "problem": self._problem}

    def _lines(self) -> list[str]:
        return [f"Heartbeat: {self._problem}"] if self._problem else []


async def _ping(url: str) -> str:
    """What went wrong, if anything. It never quotes an error, which may hold the address."""
    timeout = aiohttp.ClientTimeout(total=PATIENCE)
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=True) as session,
            session.get(url, allow_redirects=False) as reply,
        ):
            return "" if reply.status < 300 else f"the monitor answered {reply.status}"
    except TimeoutError:
        return f"the monitor did not answer within {PATIENCE}s"
    except aiohttp.ClientSSLError:
        return "the monitor's TLS connection or certificate failed"
    except aiohttp.ClientConnectorDNSError:
        return "the monitor's name cannot be resolved"
    except (aiohttp.ClientError, OSError, ValueError) as error:
        number = getattr(error, "errno", None)
        cause = os.strerror(number) if number else type(error).__name__
        return f"the monitor cannot be reached ({cause})"
