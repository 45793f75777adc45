"""Showing conversations, writing to one, and stopping them."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field

from daemon.api.routing import Request, Route
from daemon.api.sections import Status
from daemon.api.topic import Ok, Topic
from daemon.base.clock import iso
from daemon.base.errors import Invalid
from daemon.base.text import shorten
from daemon.base.wire import Model
from daemon.conversations.model import Conversation
from daemon.conversations.registry import Conversations
from daemon.gate.controls import Controls
from daemon.notices.chat import Chat
from daemon.notices.model import Button, ChatCommand, Notice, Press

MOST_LINES = 20
MOST_BUTTONS = 30


class Words(Model):
    text: str = Field(pattern=r"\S", max_length=8000)


class Stopped(Model):
    stopped: list[str]


@dataclass(frozen=True, kw_only=True)
class ConversationsTopic(Topic):
    conversations: Conversations
    controls: Controls
    chat: Chat

    def routes(self) -> list[Route]:
        return [
            Route(
                "POST",
                "/conversations/{id}/stop",
                self._stop,
                access="owner",
                summary="Stop one, or `all`",
                reply=Stopped,
            ),
            Route(
                "POST",
                "/conversations/{id}/messages",
                self._say,
                access="owner",
                summary="Write to one",
                body=Words,
                reply=Ok,
            ),
        ]

    def add_to_chat(self, chat: Chat) -> None:
        summary = "Stop a conversation: /stop ID, or /stop all"
        chat.add_command("desk", "stop", summary, self._stop_command)
        chat.add_action("desk", "stop", self._tap_stop)

    def add_to_status(self, status: Status) -> None:
        status.add("conversations", self._section, self._lines)

    async def _say(self, request: Request) -> Ok:
        words = await request.body(Words)
        who = self.conversations.named(request.params["id"])
        self.chat.say(who.id, words.text, request.principal.by)
        return Ok()

    async def _stop(self, request: Request) -> Stopped:
        stopped = self.controls.stop(request.params["id"], request.principal.by)
        return Stopped(stopped=[who.id for who in stopped])

    def _stop_command(self, command: ChatCommand) -> Notice | str:
        if target := command.arguments.strip().lower():
            return _say_stopped(self.controls.stop(target, command.by))
        busy = self.controls.busy()
        if not busy:
            raise Invalid("No conversation is working.")
        if len(busy) == 1:
            return _say_stopped(self.controls.stop(busy[0].id, command.by))
        choices = [
            Button(f"Stop {who.label} ({who.id})", "stop", who.id) for who in busy[:MOST_BUTTONS]
        ]
        choices.append(Button("Stop all", "stop", "all"))
        return Notice(title="Which one?", buttons=tuple((choice,) for choice in choices))

    def _tap_stop(self, press: Press) -> str:
        return _say_stopped(self.controls.stop(press.id, press.by))

    def _section(self) -> list[dict[str, Any]]:
        return [_view(who) for who in self.conversations.live()]

    def _lines(self) -> list[str]:
        return [_line(who) for who in self.conversations.live()[:MOST_LINES]]


def _say_stopped(stopped: list[Conversation]) -> str:
    if not stopped:
        return "Stopped. No conversation was working."
    return "Stopping at the next call: " + ", ".join(who.label for who in stopped)


def _view(who: Conversation) -> dict[str, Any]:
    shown = ("id", "label", "agent", "host", "session", "project", "cwd", "state", "focus", "run")
    return {name: getattr(who, name) for name in shown} | {"seen": iso(who.seen)}


def _line(who: Conversation) -> str:
    line = f"{who.id}  {who.label}: {who.state}"
    if who.focus:
        line += " · " + shorten(" ".join(who.focus.split()), 80)
    return line
