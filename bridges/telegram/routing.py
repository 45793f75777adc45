"""Finds a chat that takes a message, so that a dead one holds up no other."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from telegram import Bot
from telegram.error import ChatMigrated, TelegramError

from bridges.telegram.chats import Chats
from bridges.telegram.errors import chat_is_closed, diagnose, is_final, topic_is_closed
from bridges.telegram.place import Place
from bridges.telegram.topics import Topics
from daemon.chats.health import Health
from daemon.chats.records import Records
from daemon.plugin import ChannelHealth, Notice

T = TypeVar("T")

_WORKS_AGAIN = "nightdesk can write here again."


class Router:
    """Chooses where each new message goes, and learns from the outcome which chats are closed."""

    def __init__(
        self, bot: Bot, chats: Chats, records: Records[int], topics: Topics, health: Health
    ) -> None:
        self._bot = bot
        self._chats = chats
        self._records = records
        self._topics = topics
        self._health = health
        self._closed_by: TelegramError | None = None  # why the main chat takes no message
        self._cards_rescued = False  # its open cards have been sent again, to another chat

    async def send(self, notice: Notice, attempt: Callable[[Place], Awaitable[T]]) -> T:
        """Try the notice's own place, then the main chat, then each listed user's private chat.

        Where none takes it, the error is final if a chat that is open refused this very message.
        """
        errors: dict[Place, TelegramError] = {}
        for place in await self._places(notice):
            try:
                result = await attempt(place)
            except TelegramError as error:
                if await self._has_moved(place, error):
                    return await self.send(notice, attempt)
                if not (chat_is_closed(error) or is_final(error)):
                    raise
                errors[place] = error
                await self._failed(place, error)
            else:
                await self._arrived(place)
                return result
        raise next(filter(is_final, errors.values()), errors[Place(self._chats.main)])

    async def probe(self) -> ChannelHealth:
        """A blocked bot still polls, so only a call to the chat shows whether it may write."""
        place = Place(self._chats.main)
        try:
            if self._closed_by:  # a message was refused, so only a message shows that it is over
                await self._bot.send_message(place.chat, _WORKS_AGAIN, disable_notification=True)
            else:
                await self._bot.send_chat_action(place.chat, "typing")
        except TelegramError as error:
            if await self._has_moved(place, error):
                return await self.probe()
            await self._failed(place, error)
            return ChannelHealth(reachable=False, detail=str(diagnose(error)))
        await self._arrived(place)
        return self._health.summary()

    async def _places(self, notice: Notice) -> list[Place]:
        own = Place.at(notice.address)
        if not (own and own.chat in self._chats.all):
            own = Place(self._chats.main, await self._topics.thread(notice.conversation))
        return list(dict.fromkeys((own, *map(Place, self._chats.all))))

    async def _has_moved(self, place: Place, error: TelegramError) -> bool:
        """True if a new try would go to another id. A poll may have learnt of the move first."""
        if not isinstance(error, ChatMigrated):
            return False
        new = error.new_chat_id
        await self._records.commit(lambda: self._chats.follow(place.chat, new))
        return place.chat not in self._chats.all

    async def _failed(self, place: Place, error: TelegramError) -> None:
        if place.thread and topic_is_closed(error):
            await self._topics.forget(place)
        elif place == Place(self._chats.main) and chat_is_closed(error):
            self._closed_by = error
            self._health.failed("chat", diagnose(error))

    async def _arrived(self, place: Place) -> None:
        main = self._chats.main
        only_general_is_closed = self._closed_by and topic_is_closed(self._closed_by)
        # A message that arrives in another topic says nothing about a closed General topic.
        main_is_open = place.chat == main and not (place.thread and only_general_is_closed)
        if main_is_open:
            self._closed_by = None
            self._cards_rescued = False
            self._health.worked("chat")
            self._health.worked("send")
        elif self._closed_by and not (only_general_is_closed or self._cards_rescued):
            self._cards_rescued = True
            await self._records.commit(lambda: self._chats.resend_cards(main))
