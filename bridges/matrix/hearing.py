"""Takes a message for a reply, a command, words for an agent or a file."""

from dataclasses import dataclass
from functools import partial

from bridges.matrix import said
from bridges.matrix.api import Json
from bridges.matrix.keys import typed_key
from bridges.matrix.ledger import Message
from bridges.matrix.link import Link, address_of
from bridges.matrix.taps import Taps
from daemon.base.text import span
from daemon.chats.downloads import Downloads
from daemon.notices.model import LOOK_BACK, UNKNOWN_NOTICE
from daemon.plugin import Refusal, Typed

OLDEST_COMMAND = 86400  # a room keeps it for ever, but it was hardly meant for next week


@dataclass(frozen=True)
class Hearing:
    link: Link
    taps: Taps
    downloads: Downloads

    def take(self, event: Json) -> None:
        """For a listed user's message."""
        relation = said.relation_of(event["content"])
        if not relation.is_edit:
            address, hear = address_of(relation.thread), partial(self._hear, event, relation)
            self.link.incoming.once(event["event_id"], event["sender"], address, hear)

    def _hear(self, event: Json, relation: said.Relation, by: str) -> None:
        link, content = self.link, event["content"]
        answered = link.ledger.find(relation.reply_to or relation.thread)
        typed = self._typed(event, relation, answered, by)
        if not typed.is_for_nightdesk:
            return
        if key := typed_key(typed.text):
            if not (answered and link.copy_of(answered)):
                raise Refusal("Send that as a reply to the message whose button you mean.")
            self.taps.press(answered, key, by)
            return
        if typed.text.startswith("/"):
            self._check_age(typed)
        else:
            self._check_question(answered)
        if content.get("msgtype") not in said.TEXTS:
            self.downloads.add(typed, said.media_of(content))
        elif typed.text:
            link.incoming.hear(typed)

    def _typed(
        self, event: Json, relation: said.Relation, answered: Message | None, by: str
    ) -> Typed:
        link = self.link
        sent = event["origin_server_ts"] / 1000
        in_thread = self._headed_by(link.ledger.find(relation.thread))
        conversation = in_thread or self._headed_by(answered)
        reply_to = None
        if copy := link.copy_of(answered):
            reply_to = copy.notice
        elif (relation.reply_to or relation.thread) and not (conversation or link.room.is_group):
            reply_to = UNKNOWN_NOTICE  # it may be forgotten, and must not reach just any agent
        below = link.ledger.latest_echoed() + 1
        return Typed(
            text=said.text_of(event["content"], link.context.chat.commands()),
            by=by,
            sent=sent,
            address=address_of(relation.thread),
            reply_to=reply_to,
            conversation=conversation,
            earlier=tuple(link.records.notices_before(link.room.id, below, sent - LOOK_BACK)),
            among_others=link.room.is_group,
        )

    def _headed_by(self, message: Message | None) -> str | None:
        """The conversation whose thread begins with this message."""
        thread = message.number if message else None
        return self.link.records.conversation_in(self.link.room.id, thread)

    def _check_age(self, command: Typed) -> None:
        if (age := self.link.context.now() - command.sent) > OLDEST_COMMAND:
            raise Refusal(f"A command from {span(age)} ago was not run. Send it again.")

    def _check_question(self, answered: Message | None) -> None:
        link = self.link
        if (copy := link.copy_of(answered)) and (card := link.context.notices.get(copy.notice)):
            copies = link.records.copies(copy.notice) if copy.kind == "file" else [copy]
            if any(link.ledger.is_superseded(each.message, card) for each in copies):
                raise Refusal(
                    "That card has gone on to another question, so your words answered nothing. "
                    "Reply to its newest message."
                )
