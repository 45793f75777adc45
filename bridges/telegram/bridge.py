"""Joins the parts into one channel and starts it. Nothing here waits for the network."""

import asyncio
from functools import partial

from bridges.telegram.api import Json, connect
from bridges.telegram.chats import Chats
from bridges.telegram.health import Health
from bridges.telegram.incoming import Incoming
from bridges.telegram.kinds import GroupMigrated
from bridges.telegram.menu import Menu
from bridges.telegram.message_sync import MessageSync
from bridges.telegram.pairing import PairingRelay
from bridges.telegram.polling import poll
from bridges.telegram.records import Records
from bridges.telegram.refusals import Refusals
from bridges.telegram.routing import Router
from bridges.telegram.sending import Sender
from bridges.telegram.settings import Settings
from bridges.telegram.topics import Topics
from daemon.base.tasks import wait_at_most
from daemon.plugin import (
    ChannelHealth,
    ChatChannel,
    Context,
    Event,
    Outbox,
    OwnerChat,
    Reason,
    events,
)

_SWEEP_EVERY = 6 * 3600.0
_LAST_SEND_PATIENCE = 2.0

# Any plug-in may bring commands. This plug-in's own start is the first of these events.
_MENU_CHANGES = (events.PluginStarted, events.PluginStopped, events.PluginFailed, GroupMigrated)
_STATE_CHANGES = (
    events.ConversationStarted,
    events.ConversationWaiting,
    events.ConversationResumed,
    events.ConversationEnded,
    events.TurnStarted,
    events.TurnEnded,
)


class TelegramChannel(ChatChannel):
    """The owner's chat with a bot.

    Outwards, `Sender` takes a delivery from the outbox, `MessageSync` turns it into a message or
    an edit, and `Router` finds a chat that takes it. Inwards, `poll` fetches updates and `Incoming`
    acts on them. While nobody is paired it only polls, so that `nightdesk init` hears its code.
    """

    def __init__(self, context: Context[Settings]) -> None:
        bot = connect(context.settings)
        records = Records(context)
        health = Health(context)
        chats = Chats(context, records)
        self._settings = context.settings
        self._bot = bot
        self._health = health
        self._chats = chats
        self._sender = Sender(context, health)
        self._pairing = PairingRelay(context)
        self._menu = Menu(context, bot)
        self._topics = Topics(context, bot, records, chats)
        self._router = Router(bot, chats, records, self._topics, health)
        self._messages = MessageSync(
            context, bot, records, chats, router=self._router, refusals=Refusals(context, health)
        )
        self._incoming = Incoming(
            context, bot, records, chats, refresh=self._refresh_copies, polls_work=health.polls_work
        )

        context.every(_SWEEP_EVERY, records.sweep)
        context.status_section("telegram", health.section, health.lines)
        if self._settings.users:
            context.spawn(self._incoming.downloads.run())
            context.subscribe(self._update_menus, *_MENU_CHANGES)
            if self._settings.topics:
                context.subscribe(self._update_topic, *_STATE_CHANGES)

    async def send_notices(self, outbox: Outbox) -> None:
        if self._settings.users:
            await self._sender.run(outbox, self._messages.deliver)

    async def listen(self) -> None:
        await poll(self._bot, int(self._settings.poll), self._health, self._handle)

    def owner_chat(self) -> OwnerChat | None:
        """By the id in the config, which stays good when the group has been given another."""
        chat = self._settings.main_chat
        return None if chat is None else OwnerChat(id=chat, is_group=chat < 0)

    def health(self) -> ChannelHealth:
        return self._health.summary()

    async def probe(self) -> ChannelHealth:
        return await self._router.probe() if self._settings.users else self.health()

    async def stop(self, tasks: list[asyncio.Task[None]], _: Reason) -> None:
        # Let a send finish: one that is cut off would be made again after the restart.
        await wait_at_most(self._sender.busy.acquire(), _LAST_SEND_PATIENCE)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await self._bot.request.shutdown()

    async def _handle(self, update: Json) -> None:
        if not self._pairing.takes(update):
            if "message" in update:
                await self._sender.catch_up()
            await self._incoming.handle(update)

    def _refresh_copies(self, notice_id: int) -> None:
        self._sender.later(("notice", notice_id), partial(self._messages.refresh, notice_id))

    def _update_menus(self, _: Event) -> None:
        for chat in self._chats.all:
            self._sender.later(("menu", chat), partial(self._menu.update, chat))

    def _update_topic(self, event: Event) -> None:
        if conversation := event.subject:
            show_status = partial(self._topics.show_status, conversation)
            self._sender.later(("status", conversation), show_status)


def start(context: Context[Settings]) -> None:
    channel = TelegramChannel(context)
    tasks = channel.start(context)
    context.on_unload(partial(channel.stop, tasks))
