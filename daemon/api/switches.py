"""The away and pause switches."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from daemon.api.routing import Request, Route
from daemon.api.topic import Topic
from daemon.base.wire import Model
from daemon.gate.desk import Desk
from daemon.notices.chat import Chat
from daemon.notices.model import ChatCommand


class DeskView(Model):
    away: bool
    paused: bool
    message: str


@dataclass(frozen=True, kw_only=True)
class _Move:
    """One direction of one switch: POST /desk/NAME, and /NAME in a chat."""

    name: str
    summary: str
    done: str
    make: Callable[[Desk, str], None]  # is also told who makes it
    make_from_chat: Callable[[Desk, ChatCommand], None]


def _back_from_chat(desk: Desk, command: ChatCommand) -> None:
    desk.refuse_if_stale(command.sent)
    desk.set_away(False, by=command.by, tell=False)


def _resume_from_chat(desk: Desk, command: ChatCommand) -> None:
    desk.refuse_if_stale(command.sent)
    desk.set_paused(False, by=command.by)


_MOVES = (
    _Move(
        name="away",
        summary="Send approvals at once",
        done="Away. Approvals come at once, and risky calls are held in every mode.",
        make=lambda desk, by: desk.set_away(True, by=by),
        make_from_chat=lambda desk, command: desk.set_away(True, by=command.by),
    ),
    _Move(
        name="back",
        summary="Give the terminal time to answer first",
        done="Back. The terminal gets its grace period again.",
        make=lambda desk, by: desk.set_away(False, by=by),
        make_from_chat=_back_from_chat,
    ),
    _Move(
        name="pause",
        summary="Start no work and hold every call",
        done="Paused. No work starts, and every further call is held.",
        make=lambda desk, by: desk.set_paused(True, by=by),
        make_from_chat=lambda desk, command: desk.set_paused(True, by=command.by),
    ),
    _Move(
        name="resume",
        summary="End the pause",
        done="Resumed.",
        make=lambda desk, by: desk.set_paused(False, by=by),
        make_from_chat=_resume_from_chat,
    ),
)


@dataclass(frozen=True, kw_only=True)
class SwitchesTopic(Topic):
    desk: Desk

    def routes(self) -> list[Route]:
        return [
            Route(
                "POST",
                f"/desk/{move.name}",
                partial(self._post, move),
                access="owner",
                summary=move.summary,
                reply=DeskView,
            )
            for move in _MOVES
        ]

    def add_to_chat(self, chat: Chat) -> None:
        for move in _MOVES:
            chat.add_command("desk", move.name, move.summary, partial(self._command, move))

    async def _post(self, move: _Move, request: Request) -> DeskView:
        move.make(self.desk, request.principal.by)
        return DeskView(away=self.desk.away, paused=self.desk.paused, message=move.done)

    def _command(self, move: _Move, command: ChatCommand) -> str:
        move.make_from_chat(self.desk, command)
        return move.done
