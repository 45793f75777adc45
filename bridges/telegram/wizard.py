"""The Telegram step of `nightdesk init`: from a bot token to a paired owner."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup
from telegram.error import NetworkError, RetryAfter, TelegramError

from bridges.telegram.api import Json, connect, fetch_updates
from bridges.telegram.errors import CONFLICT, WEBHOOK, diagnose, read
from bridges.telegram.pairing import PATH, carries
from bridges.telegram.settings import Settings, check_token
from daemon.base.text import span
from daemon.chats.doctor import bridge_status
from daemon.chats.pairing import (
    CODE_LIFE,
    NO_TAP,
    TAP_ARRIVED,
    TAP_PATIENCE,
    TEST_CARD,
    TEST_WORDS,
    ask_secret,
    new_code,
    save_pairing,
)
from daemon.cli.output import say
from daemon.plugin import Client, Invalid, Local, Refusal

_ASK_AGAIN = 0.5
_MOST_FAILURES = 5


def pair(local: Local) -> None:
    settings: Settings = local.settings("telegram")
    token = _ask_token(settings)
    if not token:
        say("Telegram is left as it is.")
        return
    try:
        asyncio.run(_pair(local, settings.model_copy(update={"token": token})))
    except TelegramError as error:
        raise Refusal(str(diagnose(error))) from None


def _ask_token(settings: Settings) -> str:
    stored = "" if settings.users else settings.token
    if settings.token and settings.users:
        say("A phone is paired. Give a token to replace the bot's, or to pair one more person.")
    elif not stored:
        say("For cards on your phone, send /newbot to @BotFather in Telegram. It gives a token.")
    question = f"Bot token (Enter {'takes the stored one' if stored else 'skips Telegram'}): "
    try:
        return check_token(ask_secret(question)) or stored
    except ValueError as error:
        raise Invalid(str(error)) from None


async def _pair(local: Local, settings: Settings) -> None:
    bot = connect(settings)
    code = new_code()
    try:
        name = (await bot.get_me()).username
        if (await bot.get_webhook_info()).url:
            raise Refusal(str(WEBHOOK))
        status = bridge_status(local, "telegram")
        daemon_polls = status.get("botId") == settings.bot_id and status["state"] != "unauthorized"
        heard = _relayed(local, code) if daemon_polls else _polled(bot, settings, code)
        await anext(heard)  # it listens before the code is shown
        say("", f"Send this to @{name} within {span(CODE_LIFE)}:  /start {code}")
        say(f"Or open https://t.me/{name}?start={code} and press Start.")
        sent = await _wait_for(heard, "message", CODE_LIFE)
        if sent is None:
            raise Refusal("the code did not arrive, so nothing was saved; run `nightdesk init`")
        user = sent["from"]
        say(f"Paired with {user.get('first_name', '')} (id {user['id']}).")
        try:
            await _test_card(bot, heard, user["id"], code)
        finally:
            # Not sooner: a running daemon starts to poll as soon as it finds the token.
            save_pairing(local, "telegram", settings.token, user["id"])
    finally:
        await bot.request.shutdown()


async def _test_card(bot: Bot, heard: AsyncIterator[list[Json]], user: int, code: str) -> None:
    keys = [[InlineKeyboardButton(label, callback_data=code) for label in ("Allow", "Deny")]]
    text = f"{TEST_CARD}\n\n{TEST_WORDS}"
    card = await bot.send_message(user, text, reply_markup=InlineKeyboardMarkup(keys))
    say("A test card is on your phone. Tap one of its buttons.")
    tap = await _wait_for(heard, "callback_query", TAP_PATIENCE, user)
    outcome = TAP_ARRIVED if tap else NO_TAP
    say(outcome)
    with contextlib.suppress(TelegramError):
        await card.edit_text(f"{TEST_CARD}\n\n{outcome}")
        if tap:
            await bot.answer_callback_query(tap["id"], outcome)
            await anext(heard)  # confirms the tap, which the daemon would not know


async def _wait_for(
    heard: AsyncIterator[list[Json]], kind: str, seconds: float, user: int | None = None
) -> Json | None:
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    while clock() < deadline:
        for update in await anext(heard):
            if kind in update and user in (None, update[kind]["from"]["id"]):
                return dict(update[kind])
    return None


async def _polled(bot: Bot, settings: Settings, code: str) -> AsyncIterator[list[Json]]:
    """The updates with the code, poll by poll. What a listed user sent is left for the daemon."""
    offset = None
    seconds = 0
    failures = 0
    holding = False  # an update is the daemon's, so neither it nor a later one may be confirmed
    while True:
        try:
            updates = await fetch_updates(bot, offset, seconds)
        except (NetworkError, RetryAfter) as error:
            failures += 1
            if failures > _MOST_FAILURES:
                raise
            await asyncio.sleep(read(error).pause(failures))
            continue
        failures = 0
        for update in updates:
            content = update.get("message") or update.get("callback_query") or {}
            is_listed = content.get("from", {}).get("id") in settings.users
            holding |= is_listed and not carries(update, code)
            if not holding:
                offset = update["update_id"] + 1
        found = [update for update in updates if carries(update, code)]
        # After the tap, one more poll is made only to confirm it, and need not wait.
        seconds = 0 if any("callback_query" in update for update in found) else 10
        yield found
        if holding:
            await asyncio.sleep(_ASK_AGAIN)


async def _relayed(local: Local, code: str) -> AsyncIterator[list[Json]]:
    """The updates with the code, as the running daemon hears them."""
    while True:
        if bridge_status(local, "telegram").get("state") == CONFLICT.state:
            raise Refusal(str(CONFLICT))
        yield Client.owner(local.home).post(PATH, {"code": code})["updates"]
        await asyncio.sleep(_ASK_AGAIN)
