"""The checks of `nightdesk doctor`. None polls, since that would cut off the daemon's poll."""

import asyncio
from collections.abc import Iterator
from typing import Any

from telegram.error import ChatMigrated, TelegramError

from bridges.telegram.api import connect
from bridges.telegram.errors import CONFLICT, UNPAIRED, WEBHOOK, diagnose
from bridges.telegram.settings import Settings
from daemon.chats.doctor import any_chat_is_on, bridge_status, polling, switched_off
from daemon.chats.faults import Trouble
from daemon.plugin import Check, Local

NAME = "telegram"


def checks(local: Local) -> Iterator[Check]:
    settings: Settings = local.settings(NAME)
    status = bridge_status(local, NAME)
    if not (settings.token or status):
        if not any_chat_is_on(local):
            fix = "`nightdesk init` pairs your phone"
            yield Check(NAME, "no bot is set up", fix, optional=True)
        return
    if off := switched_off(local, NAME):
        yield off
        return
    found = asyncio.run(_ask_telegram(settings)) if settings.token else []
    yield from found
    if settings.users and settings.chat not in (None, settings.main_chat):
        detail = f"`chat` is {settings.chat}, who is not listed, so cards go to the first user"
        yield Check(NAME, detail, "add that id to `users`, or remove `chat`")
    if status and not any(check.fix for check in found):
        yield _polling(status)


def _polling(status: dict[str, Any]) -> Check:
    if status["contested"] and not status["problem"]:
        return Check(NAME, f"a moment ago, {CONFLICT.detail}", CONFLICT.fix, optional=True)
    return polling(NAME, status)


async def _ask_telegram(settings: Settings) -> list[Check]:
    bot = connect(settings)
    found = []
    try:
        me = await bot.get_me()
        found.append(Check(NAME, f"the token is that of @{me.username}"))
        if (await bot.get_webhook_info()).url:
            found.append(_failed(WEBHOOK))
        if settings.main_chat is None:
            return [*found, _failed(UNPAIRED)]
        chat = settings.main_chat
        try:
            await bot.send_chat_action(chat, "typing")
        except ChatMigrated as moved:  # the daemon follows it too
            chat = moved.new_chat_id
            await bot.send_chat_action(chat, "typing")
        found.append(Check(NAME, f"the bot can write to chat {chat}"))
        if settings.topics and settings.main_chat > 0 and not me.has_topics_enabled:
            fix = "turn on Threaded Mode in @BotFather"
            found.append(Check(NAME, "the bot cannot open topics", fix, optional=True))
    except TelegramError as error:
        found.append(_failed(diagnose(error)))
    finally:
        await bot.request.shutdown()
    return found


def _failed(trouble: Trouble) -> Check:
    return Check(NAME, trouble.detail, trouble.fix)
