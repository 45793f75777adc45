"""Joins the parts and starts them. Nothing here waits for the network."""

import asyncio
import contextlib
from functools import partial

from telegram import Bot

from bridges.telegram.api import Json, connect
from bridges.telegram.chats import Chats
from bridges.telegram.health import Health
from bridges.telegram.incoming import Incoming
from bridges.telegram.menu import Menu
from bridges.telegram.message_sync import MessageSync
from bridges.telegram.pairing import Relay
from bridges.telegram.polling import poll
from bridges.telegram.records import Records
from bridges.telegram.refusals import Refusals
from bridges.telegram.routing import Router
from bridges.telegram.sending import Sender
from bridges.telegram.settings import Settings
from bridges.telegram.topics import Topics
from daemon.notices.channel import ChannelProbe
from daemon.plugin import Channel, Context, Event, Reason

_SWEEP = 6 * 3600.0
_LAST_SEND = 2.0  # a send that is cut off would be made again after the restart


def start(context: Context) -> None:
    settings: Settings = context.settings
    bot, records, health = connect(settings), Records(context), Health(context)
    sender, relay = Sender(context, health), Relay(context)
    chats = Chats(context, records)
    topics = Topics(context, bot, records, chats)
    router = Router(bot, chats, records, topics, health)
    courier = MessageSync(context, bot, records, chats, router, Refusals(context, health))

    def refresh(notice: int) -> None:
        sender.later(("notice", notice), partial(courier.refresh, notice))

    incoming = Incoming(context, bot, records, chats, refresh)

    async def handle(update: Json) -> None:
        if not relay.takes(update):
            await incoming.handle(update)

    tasks = [context.spawn(poll(bot, int(settings.poll), health, handle))]
    if settings.users:
        tasks.append(context.spawn(sender.run(courier.deliver)))
        _follow_commands(context, bot, chats, sender)
        probe: ChannelProbe = router
        context.provide(ChannelProbe, "telegram", probe)
        if settings.topics:
            _follow_conversations(context, topics, sender)

    async def stop(_: Reason) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(sender.busy.acquire(), _LAST_SEND)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await bot.request.shutdown()

    context.on_unload(stop)
    context.every(_SWEEP, records.sweep)
    context.status_section("telegram", health.section, health.lines)
    channel: Channel = health
    context.provide(Channel, "telegram", channel)


def _follow_commands(context: Context, bot: Bot, chats: Chats, sender: Sender) -> None:
    menu = Menu(context, bot)

    def changed(_: Event) -> None:
        for chat in chats.all:
            sender.later(("menu", chat), partial(menu.update, chat))

    # This plug-in's own start is the first of these.
    context.subscribe(
        changed, "plugin.started", "plugin.stopped", "plugin.failed", "telegram.migrated"
    )


def _follow_conversations(context: Context, topics: Topics, sender: Sender) -> None:
    def moved(event: Event) -> None:
        if event.source == "conversations" and event.after and event.subject:
            sender.later(("status", event.subject), partial(topics.show_status, event.subject))

    context.subscribe(moved)
