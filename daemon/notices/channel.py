"""What a plug-in must do so that the owner can be reached through it.

The core never calls a chat service. It queues notices in each channel's `Outbox`, and offers
`Chat` for what people do. A `Channel` only has to empty its outbox and say how it is. A
`ChatChannel` is a channel in which the owner also answers. The rest of nightdesk finds both with
`context.providers(Channel)`, and knows none of them by name.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from daemon.notices.outbox import Outbox

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class ChannelHealth:
    reachable: bool
    detail: str = ""  # what is wrong, and how to fix it


@dataclass(frozen=True, kw_only=True)
class OwnerChat:
    """The place in a chat service where the owner's notices go."""

    id: int | str  # the service's own name for it
    is_group: bool = False


class Channel(Protocol):
    """A way to reach the owner. It is provided under the plug-in's name, and empties its outbox."""

    def health(self) -> ChannelHealth:
        """What is known now, without a call to the network."""


class ChannelProbe(Protocol):
    """A channel that can try its way to the owner. It is provided under the same name."""

    async def probe(self) -> ChannelHealth:
        """Its health after that try, which makes no sound."""


class ChatContext(Protocol):
    """What `ChatChannel.start` needs of the plug-in's context."""

    @property
    def name(self) -> str: ...

    def outbox(self) -> Outbox: ...

    def provide(self, protocol: Callable[..., T], name: str, value: T) -> None: ...

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]: ...


class ChatChannel(Channel, ChannelProbe, ABC):
    """A channel that works both ways. A chat bridge subclasses it, and its `setup` calls `start`.

    Two kinds of name pass between a chat and the core, and both begin with the plug-in's name and
    a colon. A person is "NAME:USER". The place where they wrote is the address "NAME:PLACE", and
    an answer that bears it is queued for this chat alone.

    `send_notices` and `listen` wait out the faults of their service and show them in `health`.
    An exception that leaves either restarts the plug-in.
    """

    def start(self, context: ChatContext) -> list[asyncio.Task[None]]:
        """Offer this chat to the other plug-ins, and run it. The context owns the tasks."""
        outbox = context.outbox()
        channel: Channel = self
        probe: ChannelProbe = self
        context.provide(Channel, context.name, channel)
        context.provide(ChannelProbe, context.name, probe)
        return [context.spawn(self.listen()), context.spawn(self.send_notices(outbox))]

    @abstractmethod
    async def send_notices(self, outbox: Outbox) -> None:
        """Show each delivery of `outbox.next()`, and then call `outbox.done` with it.

        A `fresh` delivery is a new message. Any other is an edit of the messages already sent for
        that notice, of which there may be none. All of a notice's text is plain and is shown
        whole, and each button carries its `token`.
        """

    @abstractmethod
    async def listen(self) -> None:
        """Pass what people do to `context.chat`: a tap to `press`, and a message to `hear`.

        The core trusts the chat about who may decide, so pass on nothing from anyone whom the
        owner has not listed. Mark each update as handled in the same durable transaction as its
        effect: then a crash can neither lose it nor repeat it.
        """

    @abstractmethod
    def owner_chat(self) -> OwnerChat | None:
        """Where notices go, or None while nobody is paired."""

    @abstractmethod
    def health(self) -> ChannelHealth:
        """Reachable only if messages leave and answers arrive. It makes no call to the network."""

    async def probe(self) -> ChannelHealth:
        """Override this where a silent call can show more than `health` knows."""
        return self.health()


def owner_chats(channels: Mapping[str, Channel]) -> list[OwnerChat]:
    """Every place where a notice would reach the owner, with the chats first.

    A channel that only sends has no places of its own, so it goes by its name.
    """
    paired, one_way = [], []
    for name, channel in sorted(channels.items()):
        if not isinstance(channel, ChatChannel):
            one_way.append(OwnerChat(id=name))
        elif chat := channel.owner_chat():
            paired.append(chat)
    return paired + one_way
