"""Reads an update as a press, a reply, a command or a file."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from telegram import Bot, CallbackQuery, Message, Update
from telegram.error import TelegramError

from bridges.telegram.api import Json
from bridges.telegram.chats import Chats
from bridges.telegram.media import media_of
from bridges.telegram.place import MAIN_CHAT_ADDRESS, Place
from bridges.telegram.settings import Settings
from daemon.base.text import fingerprint
from daemon.chats.downloads import Downloads
from daemon.chats.incoming import Incoming
from daemon.chats.markup import cut
from daemon.chats.records import Copy, Records
from daemon.notices.model import LOOK_BACK, UNKNOWN_NOTICE
from daemon.plugin import Context, Typed

_COMMAND = re.compile(r"/(?P<name>\w+)(?:@(?P<bot>\w+))?(?!\S)")
_LONGEST_ANSWER = 200


@dataclass(kw_only=True)
class Updates:
    context: Context[Settings]
    bot: Bot
    records: Records[int]
    chats: Chats
    incoming: Incoming
    downloads: Downloads
    refresh: Callable[[int], object]  # has the copies of a notice brought up to date

    def take(self, raw: Json) -> None:
        """Call this in a durable transaction."""
        with self.incoming.skipped_if_unreadable(str(raw["update_id"])):
            update = Update.de_json(raw, self.bot)
            tap, message, user = update.callback_query, update.message, update.effective_user
            if message:
                self.chats.note_move(message)
            if user is None:
                return
            once = partial(self.incoming.once, fingerprint(self.records.bot, raw), user.id)
            if not self.incoming.admits(user.id):
                if tap:
                    self._answer(tap, "You are not among those who may decide.")
            elif tap:
                once(_address_of(tap), partial(self._press, tap))
            elif message and self.chats.hears(message.chat_id):
                once(Place.of(message).address, partial(self._read, message))

    def _press(self, tap: CallbackQuery, by: str) -> None:
        if tap.message:
            self._note_copy(tap.message.chat.id, tap.message.message_id, tap.data)
        self._answer(tap, self.context.chat.press(tap.data or "", by, _address_of(tap)))

    def _read(self, message: Message, by: str) -> None:
        place = Place.of(message)
        text = (message.text or message.caption or "").strip()
        if command := _COMMAND.match(text):
            if (command["bot"] or self.bot.username).lower() != self.bot.username.lower():
                return
            name = "help" if command["name"].lower() == "start" else command["name"]
            text = f"/{name}{text[command.end() :]}"
        sent = message.date.timestamp()
        earlier = self.records.notices_before(place.chat, message.message_id, sent - LOOK_BACK)
        typed = Typed(
            text=text,
            by=by,
            sent=sent,
            address=place.address,
            reply_to=self._replied_to(message),
            conversation=self.records.conversation_in(place.chat, place.thread),
            earlier=tuple(earlier),
            among_others=place.chat < 0,
        )
        if message.effective_attachment:
            if typed.is_for_nightdesk:
                self.downloads.add(typed, media_of(message), message.media_group_id)
        elif text:
            self.incoming.hear(typed)

    def _replied_to(self, message: Message) -> int | None:
        """The id of the notice that this message answers, if it answers one."""
        earlier = message.reply_to_message
        if not (earlier and earlier.from_user and earlier.from_user.id == self.records.bot):
            return None
        if earlier.reply_markup:
            token = earlier.reply_markup.inline_keyboard[0][0].callback_data
            self._note_copy(message.chat_id, earlier.message_id, str(token))
        copy = self.records.copy_at(message.chat_id, earlier.message_id)
        return copy.notice if copy else UNKNOWN_NOTICE

    def _note_copy(self, chat: int, message: int, token: str | None) -> None:
        """Record a message as a copy of the notice that has this button, and bring it up to date.

        If the answer to a send was lost, this is the first that the bridge hears of that message.
        """
        notice = self.context.chat.notice_of(token or "")
        if notice is not None:
            if self.records.copy_at(chat, message) is None:
                self.records.save_copy(Copy(chat, message, notice))
            self.context.store.after_commit(lambda: self.refresh(notice))

    def _answer(self, tap: CallbackQuery, text: str) -> None:
        async def answer() -> None:
            with contextlib.suppress(TelegramError):  # a late tap counts, but cannot be answered
                await tap.answer(cut(text, _LONGEST_ANSWER))

        self.incoming.afterwards(answer)


def _address_of(tap: CallbackQuery) -> str:
    return Place.of(tap.message).address if isinstance(tap.message, Message) else MAIN_CHAT_ADDRESS
