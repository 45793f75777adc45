"""What the files that each serve one topic have in common."""

from collections.abc import Iterable

from daemon.api.routing import Route
from daemon.api.sections import Status
from daemon.api.server import Server
from daemon.base.wire import Model
from daemon.notices.chat import Chat


class Ok(Model):
    ok: bool = True


class Topic:
    """One subject as people and programs reach it: over HTTP, in a chat, and in the status.

    A topic is a dataclass of the parts that it needs, and overrides what it has to offer.
    """

    def routes(self) -> list[Route]:
        return []

    def add_to_chat(self, chat: Chat) -> None:
        """Add its commands, and the actions of its buttons."""

    def add_to_status(self, status: Status) -> None:
        """Add its sections."""


def register(topics: Iterable[Topic], server: Server, chat: Chat, status: Status) -> None:
    """Their order is that of the commands in /help and of the lines in the status."""
    for topic in topics:
        for route in topic.routes():
            server.add(route)
        topic.add_to_chat(chat)
        topic.add_to_status(status)
