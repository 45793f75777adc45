"""Takes a reaction for the press of a button, unless the message has changed since."""

from dataclasses import dataclass
from functools import partial

from bridges.matrix.api import Json
from bridges.matrix.keys import is_a_key, is_same, offers
from bridges.matrix.ledger import Message
from bridges.matrix.link import MARKER, Link, address_of
from bridges.matrix.reactions import Reactions
from daemon.plugin import Notice, Refusal


@dataclass(frozen=True)
class Taps:
    link: Link
    reactions: Reactions

    def take(self, event: Json) -> None:
        """For a listed user's reaction."""
        link, tap = self.link, event["event_id"]
        once = partial(link.incoming.once, tap, event["sender"])
        match event["content"].get("m.relates_to"):
            case {"rel_type": "m.annotation", "event_id": str(target), "key": str(key)}:
                message = link.ledger.find(target)
                if message and link.copy_of(message):
                    once(address_of(message.thread), partial(self.press, message, key, tap=tap))
                elif is_a_key(key):
                    look = partial(self._tell_if_forgotten, target, key)
                    once(address_of(""), lambda _: link.sender.soon(("lost", target), look))

    def press(self, message: Message, chosen: str, by: str, tap: str = "") -> None:
        """`tap` is the reaction's event, where the key was not typed. Raises Refusal."""
        link, context, address = self.link, self.link.context, address_of(message.thread)
        keys, copy = link.ledger.keys(message.number), link.copy_of(message)
        key = next((each for each in keys if is_same(each.key, chosen)), None)
        if not (key and copy):
            if not tap or any(each.wanted for each in keys):
                raise Refusal("That is none of the buttons, so nothing was done.")
            return
        notice = context.notices.get(copy.notice)
        if notice and key.meaning in {offer.meaning for offer in offers(notice)}:
            answer = context.chat.press(key.token, by, address)
        else:
            answer = _outdated(key.key, notice)
            link.refresh_later(copy.notice)
        after = context.notices.get(copy.notice)
        if answer and after == notice:  # otherwise the edit is the answer
            link.incoming.tell(answer, address)
        if tap and after and after.buttons:
            context.store.after_commit(lambda: self.reactions.take_back(tap))

    async def _tell_if_forgotten(self, target: str, key: str) -> None:
        """It may as well be a person's message, or the test card."""
        link = self.link
        if MARKER in (await link.server.event(link.room.id, target))["content"]:
            text = f"Your {key} did nothing: that message is no longer known. Try !pending."
            await link.records.commit(lambda: link.incoming.tell(text, address_of("")))


def _outdated(key: str, notice: Notice | None) -> str:
    if notice and notice.priority == "approval" and not notice.buttons:
        return f"Your {key} changed nothing: that card was already settled. {notice.footer}"
    return f"Your {key} did nothing: the message has changed since. Read it, and tap again."
