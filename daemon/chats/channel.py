"""The parts of the kit, joined into a channel. Nothing here waits for the network."""

import asyncio
from abc import abstractmethod
from functools import partial
from typing import Any

from daemon.base.errors import NotFound
from daemon.base.tasks import wait_at_most
from daemon.chats.downloads import Downloads, Media
from daemon.chats.health import Health
from daemon.chats.incoming import Incoming
from daemon.chats.records import Records
from daemon.chats.sending import Pace, Sender, Sent
from daemon.chats.threads import STATE_CHANGES
from daemon.conversations.model import Conversation
from daemon.events.model import Event
from daemon.notices.channel import ChannelHealth, ChatChannel
from daemon.notices.model import Delivery
from daemon.notices.outbox import Outbox
from daemon.runtime.context import Context, Reason

_SWEEP_EVERY = 6 * 3600.0
_LAST_SEND_PATIENCE = 2.0


class KitChannel(ChatChannel):
    """A chat whose settings list `users`. While they are none, it sends nothing.

    Its bridge writes the abstract methods, which may raise the service's errors. Only `listen`
    has to wait those out itself.
    """

    def __init__(
        self, context: Context[Any], records: Records[Any], health: Health, pace: Pace
    ) -> None:
        self._context = context
        self._records = records
        self._health = health
        self._sender = Sender(context, records, health, pace)
        self._incoming = Incoming(context, records)
        self._downloads = Downloads(context, records, health, self._incoming, self.fetch)

    @abstractmethod
    async def deliver(self, delivery: Delivery) -> Sent:
        """Send a `fresh` one as a new message, and bring every earlier copy up to date."""

    @abstractmethod
    async def refresh(self, notice_id: int) -> None:
        """Bring copies up to date that the outbox does not know to be behind."""

    @abstractmethod
    async def show_status(self, who: Conversation) -> None:
        """Write or edit the status in its thread."""

    @abstractmethod
    async def fetch(self, media: Media) -> bytes:
        """Raises Refusal if the file is too large."""

    @abstractmethod
    async def close(self) -> None:
        """Close the connection."""

    def serve(self, *, threads: bool) -> None:
        """Run until the plug-in is unloaded."""
        context = self._context
        context.every(_SWEEP_EVERY, self.sweep)
        context.status_section(context.name, self._health.section, self._health.lines)
        tasks = self.start(context)
        if context.settings.users:
            tasks.append(context.spawn(self._downloads.run()))
            if threads:
                context.subscribe(self._state_changed, *STATE_CHANGES)
        context.on_unload(partial(self._stop, tasks))

    async def send_notices(self, outbox: Outbox) -> None:
        if self._context.settings.users:
            await self._sender.run(self.deliver)

    async def sweep(self) -> None:
        """Forget what is older than the logs."""
        await self._records.sweep()

    def health(self) -> ChannelHealth:
        return self._health.summary()

    def refresh_later(self, notice_id: int) -> None:
        self._sender.later(("notice", notice_id), partial(self.refresh, notice_id))

    def _state_changed(self, event: Event) -> None:
        if conversation := event.subject:
            self._sender.later(("status", conversation), partial(self._show_status, conversation))

    async def _show_status(self, conversation: str) -> None:
        try:
            who = self._context.conversations.get(conversation)
        except NotFound:
            return
        await self.show_status(who)

    async def _stop(self, tasks: list[asyncio.Task[None]], _: Reason) -> None:
        # Let a send finish: one that is cut off would be made again after the restart.
        await wait_at_most(self._sender.busy.acquire(), _LAST_SEND_PATIENCE)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await self.close()
