"""The command menu. It is set chat by chat, so that a stranger who opens the bot sees none."""

import re

from telegram import Bot, BotCommandScopeChat

from daemon.base.text import shorten
from daemon.plugin import Context

_MOST_COMMANDS = 100


class Menu:
    def __init__(self, context: Context, bot: Bot) -> None:
        self._context = context
        self._bot = bot
        self._shown: dict[int, list[tuple[str, str]]] = {}

    async def update(self, chat: int) -> None:
        commands = [
            (name, shorten(help.strip() or name, 256))
            for name, help in self._context.chat.commands().items()
            if re.fullmatch(r"[a-z0-9_]{1,32}", name)
        ][:_MOST_COMMANDS]
        if commands != self._shown.get(chat):
            await self._bot.set_my_commands(commands, BotCommandScopeChat(chat))
            self._shown[chat] = commands
