"""The checks of `nightdesk doctor`. None polls, since that would cut off the daemon's poll."""

import asyncio
from collections.abc import Iterator
from typing import Any

from telegram.error import ChatMigrated, TelegramError

from bridges.telegram.api import connect
from bridges.telegram.errors import CONFLICT, UNPAIRED, WEBHOOK, Trouble, diagnose
from bridges.telegram.settings import Settings
from daemon.plugin import Check, Client, Local, Refusal

NAME = "telegram"


def checks(local: Local) -> Iterator[Check]:
    settings: Settings = local.settings(NAME)
    status = bridge_status(local)
    if not (settings.token or status):
        yield Check(NAME, "no bot is set up", "`nightdesk init` pairs your phone", optional=True)
        return
    if local.config().core.flags.get(NAME, "on") != "on":
        yield Check(NAME, "its flag is not on", "`nightdesk flag telegram on`", optional=True)
        return
    found = asyncio.run(_ask_telegram(settings)) if settings.token else []
    yield from found
    if settings.users and settings.chat not in (None, settings.main_chat):
        detail = f"`chat` is {settings.chat}, who is not listed, so cards go to the first user"
        yield Check(NAME, detail, "add that id to `users`, or remove `chat`")
    if status and not any(check.fix for check in found):
        yield _polling(status)


def bridge_status(local: Local) -> dict[str, Any]:
    """The bridge's section of the status; empty if it, or the daemon, is not running."""
    try:
        return dict(Client.owner(local.home).get("/status").get(NAME, {}))
    except Refusal:
        return {}


def _polling(status: dict[str, Any]) -> Check:
    if status["problem"]:
        passing = status["state"] in ("connecting", "limited")
        return Check(NAME, status["problem"], status["fix"], optional=passing)
    if status["contested"]:
        return Check(NAME, f"a moment ago, {CONFLICT.detail}", CONFLICT.fix, optional=True)
    return Check(NAME, f"the daemon last completed a poll at {status['lastPoll']}")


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
