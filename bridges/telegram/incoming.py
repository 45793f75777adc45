"""Turns an update into a press, a reply or a command, exactly once and without the network."""

import contextlib
import re
import sqlite3
from collections.abc import Awaitable, Callable

from telegram import Bot, CallbackQuery, Message, Update
from telegram.error import TelegramError

from bridges.telegram.api import Json
from bridges.telegram.chats import Chats
from bridges.telegram.downloads import Downloads
from bridges.telegram.kinds import StrangerIgnored, UpdateSkipped
from bridges.telegram.markup import cut
from bridges.telegram.media import media_of
from bridges.telegram.place import MAIN_CHAT_ADDRESS, Place
from bridges.telegram.records import Copy, Records
from bridges.telegram.settings import Settings
from daemon.base.text import fingerprint
from daemon.notices.model import LOOK_BACK, UNKNOWN_NOTICE
from daemon.plugin import Context, Notice, Refusal, Typed

_COMMAND = re.compile(r"/(?P<name>\w+)(?:@(?P<bot>\w+))?(?!\S)")
_LONGEST_ANSWER = 200
_STRANGERS_LOGGED = 100
_FAILED = "nightdesk failed at this, and nothing was changed. See the daemon's log."


class Incoming:
    """Checks who sent an update, and passes it to the core's `Chat`.

    An update's mark and its effect are one transaction. Whatever needs the network, such as the
    answer to a tap, waits for the commit.
    """

    def __init__(
        self,
        context: Context[Settings],
        bot: Bot,
        records: Records,
        chats: Chats,
        refresh: Callable[[int], object],
        polls_work: Callable[[], bool],
    ) -> None:
        self._chats = chats
        self._context = context
        self._bot = bot
        self._records = records
        self._refresh = refresh
        self._settings = context.settings
        self._chat = context.chat
        self._store = context.store
        self._strangers: set[int] = set()
        self.downloads = Downloads(context, bot, records, hear=self._hear, polls_work=polls_work)

    async def handle(self, raw: Json) -> None:
        await self._records.commit(lambda: self._take(raw), durable=True)

    def _take(self, raw: Json) -> None:
        update = None
        try:
            update = Update.de_json(raw, self._bot)
            if update.message:
                self._chats.note_move(update.message)
            user = update.effective_user
            if user is None:
                return
            if user.id not in self._settings.users:
                self._turn_away(user.id, update.callback_query)
            elif self._records.is_new_update(fingerprint(self._settings.bot_id, raw)):
                with self._store.savepoint():
                    self._act(update, f"telegram:{user.id}")
        except sqlite3.OperationalError:
            raise  # `commit` tries again
        except Exception as error:
            self._context.log.exception("an update could not be handled")
            self._context.emit(UpdateSkipped(cause=type(error).__name__), str(raw["update_id"]))
            if update:
                self._tell(_FAILED, MAIN_CHAT_ADDRESS)

    def _turn_away(self, user: int, tap: CallbackQuery | None) -> None:
        if tap:
            self._answer(tap, "You are not among those who may decide.")
        if user not in self._strangers and len(self._strangers) < _STRANGERS_LOGGED:
            self._strangers.add(user)
            self._context.emit(StrangerIgnored(), str(user))

    def _act(self, update: Update, by: str) -> None:
        self._context.outbox().heard()
        if tap := update.callback_query:
            if tap.message:
                self._note_copy(tap.message.chat.id, tap.message.message_id, tap.data)
            address = MAIN_CHAT_ADDRESS
            if isinstance(tap.message, Message):
                address = Place.of(tap.message).address
            self._answer(tap, self._chat.press(tap.data or "", by, address))
        elif (message := update.message) and self._chats.hears(message.chat_id):
            try:
                self._read(message, by)
            except Refusal as refusal:
                self._tell(str(refusal), Place.of(message).address)

    def _read(self, message: Message, by: str) -> None:
        place = Place.of(message)
        text = (message.text or message.caption or "").strip()
        if command := _COMMAND.match(text):
            if (command["bot"] or self._bot.username).lower() != self._bot.username.lower():
                return
            name = "help" if command["name"].lower() == "start" else command["name"]
            text = f"/{name}{text[command.end() :]}"
        sent = message.date.timestamp()
        earlier = self._records.notices_before(place.chat, message.message_id, sent - LOOK_BACK)
        typed = Typed(
            text=text,
            by=by,
            sent=sent,
            address=place.address,
            reply_to=self._replied_to(message),
            conversation=self._records.conversation_in(place.chat, place.thread),
            earlier=tuple(earlier),
            among_others=place.chat < 0,
        )
        if message.effective_attachment:
            if typed.is_for_nightdesk:
                self.downloads.add(typed, media_of(message), message.media_group_id)
        elif text:
            self._hear(typed)

    def _hear(self, message: Typed) -> None:
        if rest := self._chat.hear(message):
            self._afterwards(lambda: rest)

    def _replied_to(self, message: Message) -> int | None:
        """The id of the notice that this message answers, if it answers one."""
        earlier = message.reply_to_message
        if not (earlier and earlier.from_user and earlier.from_user.id == self._settings.bot_id):
            return None
        if earlier.reply_markup:
            token = earlier.reply_markup.inline_keyboard[0][0].callback_data
            self._note_copy(message.chat_id, earlier.message_id, str(token))
        return self._records.notice_at(message.chat_id, earlier.message_id) or UNKNOWN_NOTICE

    def _note_copy(self, chat: int, message: int, token: str | None) -> None:
        """Record a message as a copy of the notice that has this button, and bring it up to date.

        If the answer to a send was lost, this is the first that the bridge hears of that message.
        """
        notice = self._chat.notice_of(token or "")
        if notice is not None:
            if self._records.notice_at(chat, message) is None:
                self._records.save_copy(Copy(chat, message, notice))
            self._store.after_commit(lambda: self._refresh(notice))

    def _tell(self, text: str, address: str) -> None:
        self._context.notify(Notice(title="", text=text, priority="reply", address=address))

    def _answer(self, tap: CallbackQuery, text: str) -> None:
        async def answer() -> None:
            with contextlib.suppress(TelegramError):  # a late tap counts, but cannot be answered
                await tap.answer(cut(text, _LONGEST_ANSWER))

        self._afterwards(answer)

    def _afterwards(self, work: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            await work()

        self._store.after_commit(lambda: self._context.spawn(run()))
