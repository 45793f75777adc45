"""Showing conversations, writing to one, and stopping them."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field

from daemon.account.service import Accounts
from daemon.api.routing import Request, Route
from daemon.api.sections import Status
from daemon.api.topic import Ok, Topic
from daemon.base.clock import iso
from daemon.base.errors import Invalid
from daemon.base.text import count, shorten
from daemon.base.wire import Model
from daemon.conversations.model import Conversation
from daemon.conversations.registry import Conversations
from daemon.notices.chat import Chat
from daemon.notices.model import Button, ChatCommand, Notice, Press
from daemon.remote.service import Remote

MOST_LINES = 20
MOST_BUTTONS = 30


class Words(Model):
    text: str = Field(pattern=r"\S", max_length=8000)


class Stopped(Model):
    stopped: list[str]
    message: str


class Written(Ok):
    message: str


@dataclass(frozen=True, kw_only=True)
class ConversationsTopic(Topic):
    conversations: Conversations
    accounts: Accounts
    remote: Remote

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
                reply=Written,
            ),
        ]

    def add_to_chat(self, chat: Chat) -> None:
        summary = "Stop an agent, or all of them"
        chat.add_command("desk", "stop", summary, self._stop_command)
        chat.add_action("desk", "stop", self._tap_stop)

    def add_to_status(self, status: Status) -> None:
        status.add("conversations", self._section, self._lines)

    async def _say(self, request: Request) -> Written:
        words = await request.body(Words)
        who = self.conversations.named(request.params["id"])
        return Written(message=self.remote.write(who.id, words.text, request.principal.by))

    async def _stop(self, request: Request) -> Stopped:
        stop = self.remote.stop(request.params["id"], request.principal.by)
        return Stopped(stopped=[who.id for who in stop.conversations], message=stop.message)

    def _stop_command(self, command: ChatCommand) -> Notice | str:
        if target := command.arguments.strip().lower() or command.conversation:
            return self.remote.stop(target, command.by).message
        busy = self.remote.busy()
        if not busy:
            raise Invalid("No agent is working.")
        if len(busy) == 1:
            return self.remote.stop(busy[0].id, command.by).message
        choices = [Button(f"Stop {who.name}", "stop", who.id) for who in busy[:MOST_BUTTONS]]
        choices.append(Button("Stop all", "stop", "all"))
        return Notice(title="Which one?", buttons=tuple((choice,) for choice in choices))

    def _tap_stop(self, press: Press) -> str:
        return self.remote.stop(press.id, press.by).message

    def _section(self) -> list[dict[str, Any]]:
        return [_view(who) for who in self.conversations.live()]

    def _lines(self) -> list[str]:
        live = self.conversations.live()
        lines = [self._line(who) for who in live[:MOST_LINES]]
        more = len(live) - len(lines)
        return [*lines, f"… and {count(more, 'more conversation')}"] if more else lines

    def _line(self, who: Conversation) -> str:
        line = f"{who.id}  {who.name}: {self.accounts.standing(who).words}"
        task = shorten(who.task, 80)
        return line if task in who.name else f"{line} · {task}"


def _view(who: Conversation) -> dict[str, Any]:
    shown = ("id", "label", "agent", "host", "session", "project", "cwd", "state", "focus", "run")
    named = {"name": who.name, "task": who.task, "branch": who.branch, "seen": iso(who.seen)}
    return {name: getattr(who, name) for name in shown} | named
