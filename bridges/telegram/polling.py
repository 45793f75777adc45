"""The one poll in flight. Telegram learns that an update arrived only once it is stored."""

from collections.abc import Awaitable, Callable

from telegram import Bot
from telegram.error import Conflict, TelegramError

from bridges.telegram.api import Json, fetch_updates
from daemon.chats.health import Health

_AFTER_CONFLICT = 5  # long enough for a rival that is still there to cut in


async def poll(
    bot: Bot, longest: int, health: Health, handle: Callable[[Json], Awaitable[None]]
) -> None:
    offset: int | None = None
    failures = 0
    # The first poll, and one after a failure, does not wait: it is to show at once how things are.
    seconds = 0
    while True:
        try:
            health.bot = health.bot or (await bot.get_me()).username or ""
            updates = await fetch_updates(bot, offset, seconds)
        except TelegramError as error:
            failures += 1
            seconds = min(_AFTER_CONFLICT, longest) if isinstance(error, Conflict) else 0
            await health.wait_out("poll", error, failures)
            continue
        # A confirmed offset is not sent again: after a quiet week, ids restart at random.
        offset = None
        failures = 0
        seconds = longest
        health.worked("poll")
        for update in updates:
            await handle(update)
            offset = update["update_id"] + 1
