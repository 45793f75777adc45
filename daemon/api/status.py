"""Whether the daemon serves, and the state of things at a glance."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict

from daemon import __version__
from daemon.api.routing import Request, Route
from daemon.api.sections import Status
from daemon.api.server import Server
from daemon.api.topic import Ok, Topic
from daemon.approvals.ledger import Approvals
from daemon.base.clock import Clock, iso
from daemon.base.text import span
from daemon.base.wire import Model
from daemon.gate.desk import Desk
from daemon.notices.chat import Chat
from daemon.notices.model import ChatCommand, Notice

MOST_LISTED = 10


class StatusView(Model):
    """Plug-ins add sections of their own."""

    model_config = ConfigDict(extra="allow")
    version: str
    away: bool
    paused: bool
    pending: int
    put_off: int
    flags: dict[str, dict[str, Any]]
    summary: list[str]


@dataclass(frozen=True, kw_only=True)
class StatusTopic(Topic):
    status: Status
    server: Server
    desk: Desk
    approvals: Approvals
    config_error: Callable[[], str]
    started: float
    clock: Clock

    def routes(self) -> list[Route]:
        return [
            Route(
                "GET",
                "/healthz",
                self._healthz,
                access="nobody",
                summary="200 once the daemon serves",
                reply=Ok,
            ),
            Route(
                "GET",
                "/status",
                self._get,
                access="owner",
                summary="The state of things",
                reply=StatusView,
            ),
        ]

    def add_to_chat(self, chat: Chat) -> None:
        chat.add_command("desk", "status", "What is going on", self._command)

    def add_to_status(self, status: Status) -> None:
        status.add("version", lambda: __version__, self._headline)
        status.add("pid", os.getpid)
        status.add("started", lambda: iso(self.started))
        status.add("url", lambda: self.server.url)
        status.add("away", lambda: self.desk.away)
        status.add("awayReturnsAt", self._away_returns_at, self._away_returns_lines)
        status.add("paused", lambda: self.desk.paused)
        status.add("pending", self.approvals.count_pending)
        status.add("putOff", lambda: len(self.approvals.pending_put_off()), self._put_off_lines)
        status.add("configError", lambda: self.config_error() or None, self._config_error_lines)

    async def _healthz(self, _: Request) -> Ok:
        return Ok()

    async def _get(self, _: Request) -> dict[str, Any]:
        return self.status.snapshot()

    def _command(self, _: ChatCommand) -> Notice:
        headline, *lines = self.status.snapshot()["summary"]
        return Notice(title=headline, text="\n".join(lines))

    def _headline(self) -> list[str]:
        parts = [
            f"nightdesk {__version__}, up {span(self.clock() - self.started)}",
            "away" if self.desk.away else "at the desk",
        ]
        if self.desk.paused:
            parts.append("PAUSED")
        parts.append(f"{self.approvals.count_pending()} pending")
        return [" · ".join(parts)]

    def _away_returns_at(self) -> str | None:
        due = self.desk.returns_at
        return iso(due) if due else None

    def _away_returns_lines(self) -> list[str]:
        due = self.desk.returns_at
        if due is None:
            return []
        left = span(max(due - self.clock(), 0))
        return [f"Away returns in {left} if nothing is typed. `nightdesk back` prevents that."]

    def _put_off_lines(self) -> list[str]:
        put_off = self.approvals.pending_put_off()
        lines = [
            f"Put off: {each.id} {each.subject.name or each.subject.label}: {each.subject.gist}"
            for each in put_off[:MOST_LISTED]
        ]
        more = len(put_off) - len(lines)
        return [*lines, f"Put off: {more} more. `pending` shows them."] if more else lines

    def _config_error_lines(self) -> list[str]:
        error = self.config_error()
        return [f"Config not loaded: {error}"] if error else []
