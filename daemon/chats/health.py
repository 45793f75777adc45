"""Whether taps arrive and messages leave. A send that works says nothing about polls."""

import asyncio
import contextlib
import sqlite3
from typing import Any, get_args

from daemon.base.clock import iso
from daemon.base.text import span
from daemon.chats import kinds
from daemon.chats.faults import Part, Service, Trouble
from daemon.notices.channel import ChannelHealth
from daemon.runtime.context import Context

_CONNECTING = Trouble("connecting", "no poll has completed yet", "wait a moment")


def _state(trouble: Trouble | None) -> str:
    return trouble.state if trouble else "ok"


class Health:
    """Keeps the present trouble of each part, and tells the owner of those that need them.

    It also works while the database is locked or full: only the event or the notice is lost.
    """

    def __init__(self, context: Context[Any], service: Service) -> None:
        self.service = service
        self.bot = ""  # its name in the service, once that is known
        self._context = context
        self._outbox = context.outbox()
        self._troubles: dict[Part, Trouble | None] = dict.fromkeys(get_args(Part))
        self._troubles["poll"] = _CONNECTING
        self._last_poll: float | None = None

    def worked(self, part: Part) -> None:
        if part == "poll":
            self._last_poll = self._context.now()
        with contextlib.suppress(sqlite3.OperationalError):
            self._set(part, None)
            for state, (ended_by, _) in self.service.incidents.items():
                if ended_by == part and not self.lingers(state):
                    self._context.recovered(state, f"{self.service.title} works again")

    def failed(self, part: Part, trouble: Trouble, pause: float | None = None) -> None:
        known = self._troubles[part]
        if known is None or known.state != trouble.state or trouble.state == "limited":
            self._context.log.warning(trouble.detail, during=part, retry_in=pause)
        with contextlib.suppress(sqlite3.OperationalError):
            self._set(part, trouble)
            if trouble.state in self.service.incidents:
                _, title = self.service.incidents[trouble.state]
                self._context.incident(trouble.state, title, str(trouble))

    async def wait_out(self, part: Part, error: Exception, failures: int) -> None:
        """Note an error of the service's, and pause for as long as it calls for."""
        fault = self.service.read(error)
        self.failed(part, fault.trouble, fault.pause(failures))
        await asyncio.sleep(fault.pause(failures))

    def lingers(self, state: str) -> bool:
        """Whether a call that works is no proof yet that this fault is over."""
        return False

    def remarks(self) -> list[str]:
        """Further sentences for `status`."""
        return []

    def polls_work(self) -> bool:
        return self._troubles["poll"] is None

    def summary(self) -> ChannelHealth:
        trouble = self.trouble()
        return ChannelHealth(reachable=trouble is None, detail=str(trouble or ""))

    def section(self) -> dict[str, Any]:
        trouble = self.trouble()
        return {
            "state": _state(trouble),
            "problem": trouble.detail if trouble else "",
            "fix": trouble.fix if trouble else "",
            "bot": self.bot,
            "lastPoll": self._last_poll and iso(self._last_poll),
            "queued": self._outbox.depth(),
        }

    def lines(self) -> list[str]:
        trouble = self.trouble()
        sentences = [str(trouble) if trouble else f"connected as @{self.bot}."]
        if self._last_poll:
            age = max(self._context.now() - self._last_poll, 0)
            sentences.append(f"Last poll {span(age)} ago.")
        sentences += self.remarks()
        if queued := self._outbox.depth():
            sentences.append(f"{queued} queued.")
        return [f"{self.service.title}: {' '.join(sentences)}"]

    def trouble(self) -> Trouble | None:
        """The gravest. A failed send counts only while something still waits to be sent."""
        unpaired = None if self._context.settings.users else self.service.unpaired
        sending = self._troubles["send"] if self._outbox.depth() else None
        troubles = self._troubles
        return troubles["poll"] or unpaired or sending or troubles["chat"] or troubles["message"]

    def _set(self, part: Part, trouble: Trouble | None) -> None:
        before = _state(self._troubles[part])
        after = _state(trouble)
        self._troubles[part] = trouble
        if before != after:
            cause = trouble.detail if trouble else ""
            self._context.emit(kinds.Health(cause=cause), part, before, after)
