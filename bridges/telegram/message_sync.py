"""Puts one notice on the phone: a new message, or an edit of every copy."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from telegram import (
    Bot,
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    LinkPreviewOptions,
    ReplyParameters,
)
from telegram.error import BadRequest, TelegramError

from bridges.telegram.chats import Chats
from bridges.telegram.errors import chat_is_closed, is_final, says, topic_is_closed
from bridges.telegram.place import Place
from bridges.telegram.render import Rendered, render, render_as_file
from bridges.telegram.routing import Router
from daemon.chats.records import Copy, Records
from daemon.chats.sending import Sent
from daemon.plugin import Context, Delivery, Notice, excerpt

LARGEST_FILE = 50_000_000
_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)

T = TypeVar("T")


class MessageSync:
    """Makes the messages in Telegram show what a notice says now.

    Each file and edit is recorded as it succeeds, so that the next try after an error skips it.
    """

    def __init__(
        self,
        context: Context,
        bot: Bot,
        records: Records[int],
        chats: Chats,
        router: Router,
    ) -> None:
        self._context = context
        self._bot = bot
        self._records = records
        self._chats = chats
        self._router = router

    async def refresh(self, notice_id: int) -> None:
        if notice := self._context.notices.get(notice_id):
            await self._edit_all(notice_id, await asyncio.to_thread(render, notice))

    async def deliver(self, delivery: Delivery) -> Sent:
        notice = delivery.notice
        message = await asyncio.to_thread(render, notice)

        async def send(place: Place) -> Copy[int]:
            return await self._in_either_form(notice, message, partial(self._send, place, delivery))

        # Also before a new copy: the notice may have been revised since the earlier ones.
        edited = await self._in_either_form(notice, message, partial(self._edit_all, delivery.id))
        # If every copy is gone, its buttons would be out of reach without a new message.
        needs_message = delivery.fresh or (message.keys and not self._copies(delivery.id))
        if not needs_message:
            return Sent(got_through=edited)
        copy = await self._router.send(notice, send)
        return Sent(got_through=True, record=lambda: self._records.save_copy(copy))

    async def _in_either_form(
        self, notice: Notice, message: Rendered, attempt: Callable[[Rendered], Awaitable[T]]
    ) -> T:
        """Try it as a message. If Telegram refuses that, try it as a file."""
        try:
            return await attempt(message)
        except TelegramError as error:
            if not is_final(error):
                raise
            self._context.log.warning("a message was refused", cause=excerpt(error.message, 200))
        return await attempt(await asyncio.to_thread(render_as_file, notice))

    async def _send(self, place: Place, delivery: Delivery, message: Rendered) -> Copy[int]:
        file = await self._attach(place, delivery.id, message, delivery.ring)
        reply_to_file = ReplyParameters(file, allow_sending_without_reply=True) if file else None
        sent = await self._bot.send_message(
            place.chat,
            message.html,
            parse_mode="HTML",
            link_preview_options=_NO_PREVIEW,
            reply_markup=_keyboard(message),
            disable_notification=delivery.silent,
            message_thread_id=place.thread,
            reply_parameters=reply_to_file,
        )
        return Copy(place.chat, sent.message_id, delivery.id, shown=message.mark)

    async def _attach(
        self, place: Place, notice: int, message: Rendered, ring: int | None = None
    ) -> int | None:
        """The file goes first, so that no button is ever there without it."""
        if not message.attachment:
            return None
        # Each new message has a file of its own. An edit gives no ring, so any of them will do.
        mark = f"{message.file_mark}:{ring or ''}"
        for file in self._records.copies(notice, "file"):
            if file.chat == place.chat and file.shown.startswith(mark):
                return file.message
        content = message.attachment.encode()
        if len(content) > LARGEST_FILE:
            raise BadRequest("it is larger than the 50 MB that a bot may send")
        sent = await self._bot.send_document(
            place.chat,
            content,
            filename=message.filename,
            disable_notification=True,
            message_thread_id=place.thread,
        )
        file = Copy(place.chat, sent.message_id, notice, kind="file", shown=mark)
        await self._records.commit(lambda: self._records.save_copy(file))
        return file.message

    def _copies(self, notice: int) -> list[Copy[int]]:
        return [c for c in self._records.copies(notice) if c.chat in self._chats.all]

    async def _edit_all(self, notice: int, message: Rendered) -> bool:
        behind = [copy for copy in self._copies(notice) if copy.shown != message.mark]
        for copy in behind:
            await self._edit(copy, message)
        return bool(behind)

    async def _edit(self, copy: Copy[int], message: Rendered) -> None:
        record = self._records.save_copy
        try:
            await self._attach(Place(copy.chat), copy.notice, message)
            await self._bot.edit_message_text(
                message.html,
                copy.chat,
                copy.message,
                parse_mode="HTML",
                link_preview_options=_NO_PREVIEW,
                reply_markup=_keyboard(message),
            )
        except TelegramError as error:
            # Give up on a closed chat if there is another: waiting would hold up its messages.
            lost = topic_is_closed(error) or (chat_is_closed(error) and len(self._chats.all) > 1)
            if lost or says(error, "message to edit not found", "can't be edited"):
                record = self._records.forget_copy
            elif not says(error, "not modified"):
                raise
        await self._records.commit(lambda: record(replace(copy, shown=message.mark)))


def _keyboard(message: Rendered) -> InlineKeyboardMarkup | None:
    rows = [
        [InlineKeyboardButton(label, callback_data=token) for label, token in row]
        for row in message.keys
    ]
    return InlineKeyboardMarkup(rows) if rows else None
