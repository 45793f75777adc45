"""Joins the parts into one channel and starts it. Nothing here waits for the network."""

from functools import partial

from bridges.telegram.api import Json, connect, download
from bridges.telegram.chats import Chats
from bridges.telegram.health import TelegramHealth
from bridges.telegram.kinds import GroupMigrated
from bridges.telegram.menu import Menu
from bridges.telegram.message_sync import MessageSync
from bridges.telegram.pairing import PairingRelay
from bridges.telegram.polling import poll
from bridges.telegram.routing import Router
from bridges.telegram.settings import Settings
from bridges.telegram.tables import DOWNLOADS, TABLES
from bridges.telegram.topics import Topics
from bridges.telegram.updates import Updates
from daemon.chats.channel import KitChannel
from daemon.chats.downloads import Media
from daemon.chats.records import Records
from daemon.chats.sending import Pace, Sent
from daemon.plugin import ChannelHealth, Context, Conversation, Delivery, Event, OwnerChat, events

PACE = Pace(usual=1, scarce=1)
GROUP_PACE = Pace(usual=6, scarce=6)  # half of the 20 messages a minute that a group may get

# Any plug-in may bring commands. This plug-in's own start is the first of these events.
_MENU_CHANGES = (events.PluginStarted, events.PluginStopped, events.PluginFailed, GroupMigrated)


class TelegramChannel(KitChannel):
    """The owner's chat with a bot.

    Outwards, `MessageSync` turns a delivery into a message or an edit, and `Router` finds a chat
    that takes it. Inwards, `poll` fetches updates and `Updates` reads them. While nobody is paired
    it only polls, so that `nightdesk init` hears its code.
    """

    def __init__(self, context: Context[Settings]) -> None:
        settings = context.settings
        bot = connect(settings)
        records = Records(context, settings.bot_id)
        health = TelegramHealth(context)
        in_group = (settings.main_chat or 0) < 0
        super().__init__(context, records, health, GROUP_PACE if in_group else PACE)
        chats = Chats(context, records)
        self._settings = settings
        self._bot = bot
        self._chats = chats
        self._pairing = PairingRelay(context)
        self._menu = Menu(context, bot)
        self._topics = Topics(context, bot, records, chats)
        self._router = Router(bot, chats, records, self._topics, health)
        self._messages = MessageSync(context, bot, records, chats, self._router)
        self._updates = Updates(
            context=context,
            bot=bot,
            records=records,
            chats=chats,
            incoming=self._incoming,
            downloads=self._downloads,
            refresh=self.refresh_later,
        )
        if settings.users:
            context.subscribe(self._update_menus, *_MENU_CHANGES)

    async def listen(self) -> None:
        await poll(self._bot, int(self._settings.poll), self._health, self._handle)

    async def deliver(self, delivery: Delivery) -> Sent:
        return await self._messages.deliver(delivery)

    async def refresh(self, notice_id: int) -> None:
        await self._messages.refresh(notice_id)

    async def show_status(self, who: Conversation) -> None:
        await self._topics.show_status(who)

    async def fetch(self, media: Media) -> bytes:
        return await download(self._bot, media.file_id)

    async def close(self) -> None:
        await self._bot.request.shutdown()

    def owner_chat(self) -> OwnerChat | None:
        """By the id in the config, which stays good when the group has been given another."""
        chat = self._settings.main_chat
        return None if chat is None else OwnerChat(id=chat, is_group=chat < 0)

    async def probe(self) -> ChannelHealth:
        return await self._router.probe() if self._settings.users else self.health()

    async def _handle(self, update: Json) -> None:
        if not self._pairing.takes(update):
            if "message" in update:
                await self._sender.catch_up()
            await self._records.commit(lambda: self._updates.take(update), durable=True)

    def _update_menus(self, _: Event) -> None:
        for chat in self._chats.all:
            self._sender.later(("menu", chat), partial(self._menu.update, chat))


def start(context: Context[Settings]) -> None:
    context.migrate(TABLES, DOWNLOADS)
    TelegramChannel(context).serve(threads=context.settings.topics)
