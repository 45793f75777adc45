"""Puts one notice in the room: a new message, or an edit of every copy."""

import asyncio
from dataclasses import replace
from functools import partial

from mautrix.errors import MatrixError

from bridges.matrix import render
from bridges.matrix.api import Json
from bridges.matrix.errors import read
from bridges.matrix.keys import assigned
from bridges.matrix.ledger import Message
from bridges.matrix.link import Link, thread_at
from bridges.matrix.reactions import Reactions
from bridges.matrix.render import Rendered
from bridges.matrix.threads import Threads
from daemon.chats.records import Copy, Kind
from daemon.chats.sending import Sent
from daemon.plugin import Delivery, Notice

Posted = tuple[Copy[str], Message]


class Posting:
    """Makes the messages in the room show what a notice says now.

    A message and its keys are on disk before the room can see them. So a try that is cut off is
    taken up where it stopped, and a tap is understood even if the answer to the send was lost.
    """

    def __init__(self, link: Link, threads: Threads, reactions: Reactions) -> None:
        self._link = link
        self._ledger = link.ledger
        self._records = link.records
        self._threads = threads
        self._reactions = reactions

    async def deliver(self, delivery: Delivery) -> Sent:
        notice = delivery.notice
        try:
            return await self._deliver(delivery, await asyncio.to_thread(render.render, notice))
        except MatrixError as error:
            if not (fault := read(error)).is_final:
                raise
            self._link.context.log.warning("a message was refused", cause=fault.cause)
        # The cause may be its text, or a thread that the room does not have.
        await self._records.commit(lambda: self._forget_unsent(delivery.id))
        plain = await asyncio.to_thread(render.render_as_file, notice)
        return await self._deliver(delivery, plain, may_use_thread=False)

    async def refresh(self, notice_id: int) -> None:
        if notice := self._link.context.notices.get(notice_id):
            await self._edit_all(notice_id, notice, await asyncio.to_thread(render.render, notice))

    async def _deliver(
        self, delivery: Delivery, shown: Rendered, *, may_use_thread: bool = True
    ) -> Sent:
        arrived = {message.ring for _, message in self._current(delivery) if message.event}
        # With no copy left that can show them, its buttons need a new message.
        is_out_of_reach = bool(shown.offers) and not arrived
        is_new = is_out_of_reach or (delivery.fresh and delivery.ring not in arrived)
        if is_new:
            thread = await self._thread_for(delivery) if may_use_thread else ""
            await self._send(delivery, shown, thread)
        edited = await self._edit_all(delivery.id, delivery.notice, shown)
        for _, message in self._current(delivery):
            if message.ring == delivery.ring:
                await self._reactions.add_first(message.number)
        return Sent(got_through=is_new or edited or delivery.fresh)

    async def _thread_for(self, delivery: Delivery) -> str:
        asked_in = thread_at(delivery.notice.address)
        if asked_in is not None:
            return asked_in
        return await self._threads.head_of(delivery.notice.conversation)

    async def _send(self, delivery: Delivery, shown: Rendered, thread: str) -> None:
        is_silent = delivery.silent or not delivery.fresh
        quietly = is_silent and delivery.notice.priority != "reply"  # an answer is waited for
        await self._attach(delivery.id, delivery.ring, shown, thread, quietly=quietly)

        def plan() -> tuple[Message, Json]:
            msgtype = render.SILENT if is_silent else render.RINGING
            begun = (each for each in self._current(delivery) if each[1].ring == delivery.ring)
            copy, message = next(begun, None) or self._add(
                Copy("", 0, delivery.id, shown=shown.mark), msgtype, delivery.ring, thread
            )
            if copy.shown != shown.mark:  # an earlier try may have arrived, with other words
                self._records.save_copy(replace(copy, shown=""))
            return message, self._content(message, shown)

        message, content = await self._records.commit(plan, durable=True)
        if message.msgtype == render.RINGING:
            content = render.mentioning(content, self._link.context.settings.users)
        await self._link.send(message, render.in_thread(content, message.thread))

    async def _edit_all(self, notice_id: int, notice: Notice, current: Rendered) -> bool:
        """True if any copy was behind."""
        edited = False
        for copy, message in self._posted(notice_id):
            if message.event is None:
                continue
            is_superseded = self._ledger.is_superseded(message.number, notice)
            shown = render.superseded(current) if is_superseded else current
            if copy.shown != shown.mark:
                await self._edit(copy, message, shown)
                edited = True
            await self._records.commit(partial(self._ledger.offer, message.number, shown.offers))
        self._reactions.tidy_later()
        return edited

    async def _edit(self, copy: Copy[str], message: Message, shown: Rendered) -> None:
        await self._attach(copy.notice, None, shown, message.thread, quietly=True)

        def mark(showing: str) -> None:
            if self._records.copy_at(copy.chat, copy.message):  # unless it was deleted meanwhile
                self._records.save_copy(replace(copy, shown=showing))

        def plan() -> Json:
            mark("")
            return render.edit(str(message.event), self._content(message, shown))

        await self._link.post(await self._records.commit(plan, durable=True))
        await self._records.commit(lambda: mark(shown.mark))

    async def _attach(
        self, notice: int, ring: int | None, shown: Rendered, thread: str, *, quietly: bool
    ) -> None:
        """The file goes first, so that no button is ever there without it.

        Each new message has a file of its own. An edit gives no ring, so any of them will do.
        """
        link, name = self._link, shown.layout.filename
        files = [each for each in self._posted(notice, "file") if ring in (None, each[1].ring)]
        if not shown.layout.attachment or any(copy.shown == shown.file_mark for copy, _ in files):
            return
        text = shown.layout.attachment.encode()
        under_way = f"sending {shown.file_mark} "  # and then its address, for the next try
        begun = next((each for each in files if each[0].shown.startswith(under_way)), None)
        if begun is None:
            uploaded = Copy("", 0, notice, "file", under_way + await link.server.upload(name, text))
            msgtype = render.SILENT if quietly else "m.file"
            begun = await self._records.commit(
                lambda: self._add(uploaded, msgtype, ring or 0, thread)
            )
        copy, message = begun
        content = render.file(name, len(text), copy.shown.removeprefix(under_way))
        is_edited_in = message.msgtype == render.SILENT
        first = render.placeholder(name) if is_edited_in else content
        event = message.event or await link.send(message, render.in_thread(first, message.thread))
        if is_edited_in:
            await link.post(render.edit(event, content))
        sent = replace(copy, shown=shown.file_mark)
        await self._records.commit(lambda: self._records.save_copy(sent))

    def _posted(self, notice: int, kind: Kind = "text") -> list[Posted]:
        copies = self._records.copies(notice, kind)
        return [(c, self._ledger.get(c.message)) for c in copies if c.chat == self._link.room.id]

    def _current(self, delivery: Delivery) -> list[Posted]:
        is_superseded = partial(self._ledger.is_superseded, card=delivery.notice)
        return [each for each in self._posted(delivery.id) if not is_superseded(each[1].number)]

    def _add(self, copy: Copy[str], msgtype: str, ring: int, thread: str) -> Posted:
        """Give the copy its place: a message that has yet to be sent."""
        room = self._link.room.id
        message = self._ledger.add(room, msgtype=msgtype, ring=ring, thread=thread)
        placed = replace(copy, chat=room, message=message.number)
        self._records.save_copy(placed)
        return placed, message

    def _content(self, message: Message, shown: Rendered) -> Json:
        """Call this in a durable transaction: it gives out keys."""
        used = {key.meaning: key.key for key in self._ledger.keys(message.number)}
        keys = assigned(shown.offers, used)
        self._ledger.reserve(message.number, keys)
        return shown.content(keys, message.msgtype)

    def _forget_unsent(self, notice: int) -> None:
        for copy, message in (*self._posted(notice), *self._posted(notice, "file")):
            if message.event is None:
                self._records.forget_copy(copy)
