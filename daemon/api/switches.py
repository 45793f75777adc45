"""Status, the away and pause switches, and reaching or stopping a conversation."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import ConfigDict, Field

from daemon import __version__
from daemon.api.routing import Request, Route
from daemon.base.clock import iso
from daemon.base.errors import Invalid, Refusal
from daemon.base.text import shorten, span
from daemon.base.wire import Model
from daemon.conversations.model import Conversation
from daemon.events.model import Event
from daemon.notices.model import Button, ChatCommand, Notice, Press
from daemon.runtime.wiring import Core

STALE_COMMAND = 3600  # a chat may deliver a command a day after it was typed


class Ok(Model):
    ok: bool = True


class StatusView(Model):
    """Plug-ins add sections of their own."""

    model_config = ConfigDict(extra="allow")
    version: str
    away: bool
    paused: bool
    pending: int
    flags: dict[str, dict[str, Any]]
    summary: list[str]


class DeskView(Model):
    away: bool
    paused: bool
    message: str


class Words(Model):
    text: str = Field(pattern=r"\S", max_length=8000)


class Stopped(Model):
    stopped: list[str]


class DeskApi:
    def __init__(self, core: Core) -> None:
        self._core, self._started = core, core.clock()
        self._add_status()
        desk, add = core.desk, core.server.add
        add(
            Route(
                "GET", "/healthz", self._healthz, "nobody", "200 once the daemon serves", reply=Ok
            )
        )
        add(Route("GET", "/status", self._status, summary="The state of things", reply=StatusView))
        add(
            Route(
                "POST",
                "/conversations/{id}/stop",
                self._post_stop,
                "owner",
                "Stop one, or `all`",
                None,
                Stopped,
            )
        )
        add(
            Route(
                "POST",
                "/conversations/{id}/messages",
                self._say,
                "owner",
                "Write to one",
                Words,
                Ok,
            )
        )
        core.chat.add_command("desk", "status", "What is going on", self._chat_status)
        for name, switch, value, does, done in (
            (
                "away",
                desk.set_away,
                True,
                "Send approvals at once",
                "Away. Approvals come at once, and risky calls are held in every mode.",
            ),
            (
                "back",
                desk.set_away,
                False,
                "Give the terminal time to answer first",
                "Back. The terminal gets its grace period again.",
            ),
            (
                "pause",
                desk.set_paused,
                True,
                "Start no work and hold every call",
                "Paused. No work starts, and every further call is held.",
            ),
            ("resume", desk.set_paused, False, "End the pause", "Resumed."),
        ):
            flip = partial(switch, value)
            add(
                Route(
                    "POST",
                    f"/desk/{name}",
                    partial(self._post_switch, flip, done),
                    "owner",
                    does,
                    None,
                    DeskView,
                )
            )
            if name == "back":
                flip = partial(flip, tell=False)
            core.chat.add_command("desk", name, does, partial(self._chat_switch, flip, done, value))
        core.chat.add_command(
            "desk", "stop", "Stop a conversation: /stop ID, or /stop all", self._chat_stop
        )
        core.chat.add_command("desk", "help", "What you can type here", self._help)
        core.chat.add_action("desk", "stop", self._tap_stop)
        core.events.subscribe(self._on_event)

    def _add_status(self) -> None:
        core, add = self._core, self._core.status.add
        add("version", lambda: __version__, self._headline)
        add("pid", os.getpid)
        add("started", lambda: iso(self._started))
        add("url", lambda: core.server.url)
        add("away", lambda: core.desk.away)
        add("awayReturnsAt", self._returns_at, self._return_lines)
        add("paused", lambda: core.desk.paused)
        add("pending", core.approvals.count_pending)
        add(
            "configError",
            lambda: core.reloader.error or None,
            lambda: [f"Config not loaded: {core.reloader.error}"] if core.reloader.error else [],
        )
        add(
            "conversations",
            lambda: [_conversation(who) for who in core.conversations.live()],
            lambda: [
                f"{who.id}  {who.label}: {who.state}"
                + (f" · {_one_line(who.focus)}" if who.focus else "")
                for who in core.conversations.live()[:20]
            ],
        )

    def _headline(self) -> list[str]:
        core = self._core
        parts = [f"nightdesk {__version__}, up {span(core.clock() - self._started)}"]
        parts += ["away" if core.desk.away else "at the desk", *(["PAUSED"] * core.desk.paused)]
        return [" · ".join([*parts, f"{core.approvals.count_pending()} pending"])]

    def _returns_at(self) -> str | None:
        return iso(due) if (due := self._core.desk.returns_at) else None

    def _return_lines(self) -> list[str]:
        if (due := self._core.desk.returns_at) is None:
            return []
        left = span(max(due - self._core.clock(), 0))
        return [f"Away returns in {left} if nothing is typed. `nightdesk back` prevents that."]

    def _on_event(self, event: Event) -> None:
        if event.event == "desk.resumed":
            self._core.approvals.end_pause()
        elif event.event in ("desk.away", "desk.back"):
            self._core.approvals.wake_all()

    async def _healthz(self, _: Request) -> Ok:
        return Ok()

    async def _status(self, _: Request) -> dict[str, Any]:
        return self._core.status.snapshot()

    def _chat_status(self, _: ChatCommand) -> Notice:
        headline, *lines = self._core.status.snapshot()["summary"]
        return Notice(title=headline, text="\n".join(lines))

    def _help(self, _: ChatCommand) -> Notice:
        lines = [f"/{name} – {text}" for name, text in self._core.chat.commands().items()]
        footer = (
            "Reply to a card to deny it with a reason, "
            "or to any other message of a conversation to write to its agent."
        )
        return Notice(title="Commands", text="\n".join(lines), footer=footer)

    async def _post_switch(
        self, flip: Callable[..., None], done: str, request: Request
    ) -> DeskView:
        flip(by=request.principal.by)
        return DeskView(away=self._core.desk.away, paused=self._core.desk.paused, message=done)

    def _chat_switch(
        self, flip: Callable[..., None], done: str, cautious: bool, command: ChatCommand
    ) -> str:
        if not cautious and (age := self._core.clock() - command.sent) > STALE_COMMAND:
            raise Refusal(f"That was sent {span(age)} ago, so it was ignored. Send it again.")
        flip(by=command.by)
        return done

    async def _say(self, request: Request) -> Ok:
        text = (await request.body(Words)).text
        self._core.chat.say(request.params["id"], text, request.principal.by)
        return Ok()

    async def _post_stop(self, request: Request) -> Stopped:
        return Stopped(
            stopped=[who.id for who in self._stop(request.params["id"], request.principal.by)]
        )

    def _chat_stop(self, command: ChatCommand) -> Notice | str:
        target, busy = command.arguments.strip().lower(), self._busy()
        if target or len(busy) == 1:
            return _stopped(self._stop(target or busy[0].id, command.by))
        if not busy:
            raise Invalid("No conversation is working.")
        rows = tuple((Button(f"Stop {who.label} ({who.id})", "stop", who.id),) for who in busy[:30])
        return Notice(title="Which one?", buttons=(*rows, (Button("Stop all", "stop", "all"),)))

    def _tap_stop(self, press: Press) -> str:
        return _stopped(self._stop(press.id, press.by))

    def _busy(self) -> list[Conversation]:
        return [who for who in self._core.conversations.live() if who.state != "idle"]

    def _stop(self, target: str, by: str) -> list[Conversation]:
        core = self._core
        chosen = self._busy() if target == "all" else [core.conversations.get(target)]
        with core.store.transaction(durable=True):
            for who in chosen:
                core.conversations.halt(who.id, by)
                core.approvals.withdraw(
                    who.id, None, "owner", "the owner has stopped the conversation"
                )
            if target == "all":
                core.events.emit("desk", "desk.stopped", "all", by=by)
        return chosen


def _stopped(chosen: list[Conversation]) -> str:
    names = ", ".join(who.label for who in chosen)
    return (
        f"Stopping at the next call: {names}" if chosen else "Stopped. No conversation was working."
    )


def _one_line(text: str) -> str:
    return shorten(" ".join(text.split()), 80)


def _conversation(who: Conversation) -> dict[str, Any]:
    shown = ("id", "label", "agent", "host", "session", "project", "cwd", "state", "focus", "run")
    return {name: getattr(who, name) for name in shown} | {"seen": iso(who.seen)}
