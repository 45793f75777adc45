"""Puts on record each time in which agents had no gate, and what became of their calls.

The daemon touches a file every few seconds, so it can tell how long it was dead or stood still.
Hooks that miss it keep notes on their own machine, and the first that gets through sums them up.
"""

import asyncio
import contextlib
import math
import time
from dataclasses import dataclass, replace

from daemon.base.clock import iso
from daemon.base.home import Home
from daemon.base.text import span
from daemon.events.kinds import GateOutage
from daemon.events.log import Events
from daemon.gate.desk import Desk
from daemon.notices.board import Notices
from daemon.notices.model import Notice
from daemon.store.database import Store

BEAT = 2.0
STOOD_STILL = 15.0  # a beat that is this late
WORTH_A_MESSAGE = 60.0  # while away, even if no call came


@dataclass(frozen=True)
class Outage:
    since: float
    until: float
    passed: int = 0  # calls that were left to the agent, unjudged
    refused: int = 0


def parse_summary(summary: str) -> Outage | None:
    """From the hook client's summary of its notes."""
    try:
        since, until, passed, refused = summary.split()
        outage = Outage(float(since), float(until), int(passed), int(refused))
    except ValueError:
        return None
    return outage if math.isfinite(outage.until - outage.since) else None


class Outages:
    """Gives the daemon's sign of life, and tells the owner of the gaps in it that matter."""

    def __init__(
        self, *, home: Home, store: Store, events: Events, notices: Notices, desk: Desk
    ) -> None:
        self._home = home
        self._store = store
        self._events = events
        self._notices = notices
        self._desk = desk

    def gate_is_back(self) -> None:
        """Record the time since the daemon's last sign of life, if it has ever given one."""
        from daemon.hook_client import summary_of_missed

        alive = self._home.alive
        missed = self._home.missed
        since = alive.stat().st_mtime if alive.exists() else None
        notes = missed.read_bytes() if missed.exists() else b""
        self.show_life()
        if since is not None:
            counted = parse_summary(summary_of_missed(notes)) or Outage(0, 0)
            self._record(replace(counted, since=since, until=time.time()), host="")
        missed.unlink(missing_ok=True)

    def show_life(self) -> None:
        # If this fails, the only harm is that hooks give up sooner on a daemon that restarts.
        with contextlib.suppress(OSError):
            self._home.alive.touch(mode=0o600)

    async def keep_beating(self) -> None:
        while True:
            # This clock stops while the machine sleeps. That is no outage: the agents sleep too.
            began = time.monotonic()
            await asyncio.sleep(BEAT)
            if time.monotonic() - began > BEAT + STOOD_STILL:
                self.gate_is_back()
            else:
                self.show_life()

    def heard(self, summary: str, host: str) -> None:
        """A hook tells of those before it that did not get through. Several may tell the same."""
        outage = parse_summary(summary)
        if outage and outage.since > (self._store.get(f"outage:{host}") or 0):
            self._record(outage, host)

    def _record(self, outage: Outage, host: str) -> None:
        seconds = min(max(outage.until - outage.since, 0), time.time())
        where = f" on {host}" if host else ""
        away = self._desk.away
        event = GateOutage(
            host=host,
            since=iso(time.time() - seconds),
            seconds=round(seconds, 3),
            passed=outage.passed,
            refused=outage.refused,
            away=away,
        )
        with self._store.transaction():
            self._store.put(f"outage:{host}", outage.until)
            self._events.emit("gate", event, host or "daemon")
            if outage.passed or outage.refused or (away and seconds > WORTH_A_MESSAGE):
                notice = Notice(
                    title=f"Agents{where} had no gate for {span(seconds)}",
                    text=f"It is back. Calls left to the agents unjudged: {outage.passed}. "
                    f"Calls refused: {outage.refused}.",
                    priority="important" if outage.passed and away else "routine",
                )
                self._notices.post("gate", notice)
