"""Reads an event of the room as a press, a reply, a command or a file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bridges.matrix import said
from bridges.matrix.api import Json
from bridges.matrix.keys import is_a_key, is_same, offers
from bridges.matrix.ledger import Message
from bridges.matrix.link import MARKER, Link, address_of
from bridges.matrix.reactions import Reactions
from daemon.base.text import span
from daemon.chats.downloads import Downloads
from daemon.chats.incoming import Incoming
from daemon.chats.records import Copy
from daemon.notices.model import LOOK_BACK, UNKNOWN_NOTICE
from daemon.plugin import Notice, Refusal, Typed

OLDEST_COMMAND = 86400  # a room keeps it for ever, but it was hardly meant for next week


@dataclass(kw_only=True)
class Reading:
    link: Link
    incoming: Incoming
    downloads: Downloads
    reactions: Reactions
    refresh: Callable[[int], object]  # has the copies of a notice brought up to date

    def take(self, event: Json) -> None:
        """Call this in a durable transaction."""
        with self.incoming.skipped_if_unreadable(str(event.get("event_id"))):
            kind, sender, content = event["type"], event["sender"], event["content"]
            if kind == "m.room.redaction":
                self._note_deletion(str(content.get("redacts") or event.get("redacts")))
            elif sender == self.link.room.bot:  # even if it is listed: it reacts to every card
                self._note_echo(event)
            elif not content:
                pass  # it has been taken back
            elif kind == "m.reaction" and self.incoming.admits(sender):
                self._take_reaction(event)
            elif kind in ("m.room.message", "m.sticker") and self.incoming.admits(sender):
                self._take_message(event)

    def _note_echo(self, event: Json) -> None:
        """If the answer to a send was lost, this is the first that the bridge hears of it."""
        if transaction := event["content"].get(MARKER):
            ledger = self.link.ledger
            was_known = ledger.find(event["event_id"])
            ledger.arrived(str(transaction), event["event_id"], echoed=True)
            if not was_known and (copy := self._copy(ledger.find(event["event_id"]))):
                self._refresh(copy.notice)

    def _note_deletion(self, event: str) -> None:
        link = self.link
        if message := link.ledger.find(event):
            link.ledger.offer(message.number, [])
            link.records.forget_topic(link.room.id, message.number)
            if copy := self._copy(message):
                link.records.forget_copy(copy)

    def _take_reaction(self, event: Json) -> None:
        match event["content"].get("m.relates_to"):
            case {"rel_type": "m.annotation", "event_id": str(target), "key": str(key)}:
                once = partial(self.incoming.once, event["event_id"], event["sender"])
                message = self.link.ledger.find(target)
                if message and (copy := self._copy(message)):
                    press = partial(self._press, event["event_id"], message, copy.notice, key)
                    once(address_of(message.thread), press)
                elif is_a_key(key):
                    look = partial(self._tell_if_forgotten, target, key)
                    once(address_of(""), lambda _: self.link.sender.later(("lost", target), look))

    async def _tell_if_forgotten(self, target: str, key: str) -> None:
        """It may as well be a person's message, or the test card."""
        link = self.link
        if MARKER in (await link.server.event(link.room.id, target))["content"]:
            text = f"Your {key} did nothing: that message is no longer known. Try /pending."
            await link.records.commit(lambda: self.incoming.tell(text, address_of("")))

    def _press(self, tap: str, message: Message, notice_id: int, typed_key: str, by: str) -> None:
        context, address = self.link.context, address_of(message.thread)
        keys = self.link.ledger.keys(message.number)
        key = next((each for each in keys if is_same(each.key, typed_key)), None)
        notice = context.notices.get(notice_id)
        if key is None:
            if any(each.wanted for each in keys):
                raise Refusal("That reaction is none of the buttons, so nothing was done.")
            return
        if notice is None or key.meaning not in {offer.meaning for offer in offers(notice)}:
            self._refresh(notice_id)
            answer = _outdated(key.key, notice)
        else:
            answer = context.chat.press(key.token, by, address)
        after = context.notices.get(notice_id)
        if answer and after == notice:  # otherwise the edit is the answer
            self.incoming.tell(answer, address)
        if after and after.buttons:
            context.store.after_commit(lambda: self.reactions.take_back(tap))

    def _take_message(self, event: Json) -> None:
        relation = said.relation_of(event["content"])
        if not relation.is_edit:
            hear = partial(self._hear, event, relation)
            self.incoming.once(
                event["event_id"], event["sender"], address_of(relation.thread), hear
            )

    def _hear(self, event: Json, relation: said.Relation, by: str) -> None:
        link, content = self.link, event["content"]
        sent = event["origin_server_ts"] / 1000
        answered = link.ledger.find(relation.reply_to or relation.thread)
        above = link.ledger.latest_echoed() + 1
        conversation = self._headed_by(link.ledger.find(relation.thread)) or self._headed_by(
            answered
        )
        copy = self._copy(answered)
        # It may answer a message that has been forgotten, which must not reach just any agent.
        is_astray = (relation.reply_to or relation.thread) and not (
            conversation or link.room.is_group
        )
        typed = Typed(
            text=said.text_of(content, link.context.chat.commands()),
            by=by,
            sent=sent,
            address=address_of(relation.thread),
            reply_to=copy.notice if copy else UNKNOWN_NOTICE if is_astray else None,
            conversation=conversation,
            earlier=tuple(link.records.notices_before(link.room.id, above, sent - LOOK_BACK)),
            among_others=link.room.is_group,
        )
        if not typed.is_for_nightdesk:
            return
        self._refuse_if_outdated(typed, copy)
        if content.get("msgtype") not in said.TEXTS:
            self.downloads.add(typed, said.media_of(content))
        elif typed.text:
            self.incoming.hear(typed)

    def _refuse_if_outdated(self, typed: Typed, answered: Copy[str] | None) -> None:
        link = self.link
        age = link.context.now() - typed.sent
        if typed.text.startswith("/"):
            if age > OLDEST_COMMAND:
                raise Refusal(f"A command from {span(age)} ago was not run. Send it again.")
            return
        if answered and (card := link.context.notices.get(answered.notice)):
            is_file = answered.kind == "file"
            copies = link.records.copies(answered.notice) if is_file else [answered]
            if any(link.ledger.is_superseded(copy.message, card) for copy in copies):
                raise Refusal(
                    "That card has gone on to another question, so your words answered nothing. "
                    "Reply to its newest message."
                )

    def _copy(self, message: Message | None) -> Copy[str] | None:
        return self.link.records.copy_at(self.link.room.id, message.number) if message else None

    def _headed_by(self, message: Message | None) -> str | None:
        """The conversation whose thread begins with this message."""
        thread = message.number if message else None
        return self.link.records.conversation_in(self.link.room.id, thread)

    def _refresh(self, notice_id: int) -> None:
        self.link.context.store.after_commit(lambda: self.refresh(notice_id))


def _outdated(key: str, notice: Notice | None) -> str:
    if notice and notice.priority == "approval" and not notice.buttons:
        return f"Your {key} changed nothing: that card was already settled. {notice.footer}"
    return f"Your {key} did nothing: the message has changed since. Read it, and tap again."
