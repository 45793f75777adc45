"""A topic for each conversation, with one status message. A topic is never renamed."""

import time
from dataclasses import replace

from telegram import Bot
from telegram.error import BadRequest, RetryAfter, TelegramError

from bridges.telegram.chats import Chats
from bridges.telegram.errors import diagnose, read, says, topic_is_closed
from bridges.telegram.place import Place
from bridges.telegram.render import render
from bridges.telegram.settings import Settings
from daemon.base.text import fingerprint, visible
from daemon.chats.markup import cut
from daemon.chats.records import Records, Topic
from daemon.chats.threads import status_of
from daemon.plugin import Context, Conversation, NotFound, excerpt

_RETRY_REFUSED = 600.0


class Topics:
    """Opens topics as they are needed, and stops trying for a while when Telegram refuses."""

    def __init__(
        self, context: Context[Settings], bot: Bot, records: Records[int], chats: Chats
    ) -> None:
        self._context = context
        self._bot = bot
        self._records = records
        self._chats = chats
        self._create_after = 0.0

    async def thread(self, conversation: str | None) -> int | None:
        """Where its notices go. No message waits for a topic that cannot be had now."""
        if not (conversation and self._context.settings.topics):
            return None
        try:
            topic = await self._find_or_create(self._context.conversations.get(conversation))
        except (TelegramError, NotFound):
            return None
        return topic.thread if topic else None

    async def forget(self, place: Place) -> None:
        await self._records.commit(
            lambda: self._records.forget_topic(place.chat, place.thread or 0)
        )

    async def show_status(self, who: Conversation) -> None:
        topic = await self._find_or_create(who)
        html = render(status_of(who, "Write here to reach it.")).html
        if topic is None or topic.shown == fingerprint(html):
            return
        try:
            message = await self._write_status(topic, html)
        except BadRequest as error:
            if not topic_is_closed(error):
                raise
            await self.forget(Place(topic.chat, topic.thread))
        else:
            shown = replace(topic, message=message, shown=fingerprint(html))
            await self._records.commit(lambda: self._records.save_topic(shown))

    async def _write_status(self, topic: Topic[int], html: str) -> int:
        if topic.message:
            try:
                await self._bot.edit_message_text(
                    html, topic.chat, topic.message, parse_mode="HTML"
                )
                return topic.message
            except BadRequest as error:
                if says(error, "not modified"):
                    return topic.message
                if not says(error, "message to edit not found"):
                    raise
        sent = await self._bot.send_message(
            topic.chat,
            html,
            parse_mode="HTML",
            disable_notification=True,
            message_thread_id=topic.thread,
        )
        return sent.message_id

    async def _find_or_create(self, who: Conversation) -> Topic[int] | None:
        chat = self._chats.main
        known = self._records.topic(chat, who.id)
        if known or who.state == "ended" or time.monotonic() < self._create_after:
            return known
        name = f"{cut(visible(excerpt(who.label, 100)), 100)} · {who.id}"
        try:
            made = await self._bot.create_forum_topic(chat, name)
        except RetryAfter as error:
            pause = read(error).pause(1)
            self._create_after = time.monotonic() + pause
            self._context.log.warning(diagnose(error).detail, during="topics", retry_in=pause)
            raise
        except BadRequest as error:
            self._create_after = time.monotonic() + _RETRY_REFUSED
            text = (
                f"{error.message}. Turn on Threaded Mode in @BotFather, or in a group turn on "
                "Topics and let the bot manage them. Until then, all goes to the main chat."
            )
            await self._records.commit(
                lambda: self._context.incident("topics", "Telegram refuses topics", text)
            )
            return None
        topic = Topic(chat, who.id, made.message_thread_id)

        def save() -> None:
            self._records.save_topic(topic)
            self._context.recovered("topics")

        await self._records.commit(save)
        return topic
