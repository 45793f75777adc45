"""Sorts the room's events: the bot's own, deletions, and what listed users do."""

from dataclasses import dataclass

from bridges.matrix.api import Json
from bridges.matrix.hearing import Hearing
from bridges.matrix.link import MARKER, Link
from bridges.matrix.taps import Taps


@dataclass(frozen=True)
class Reading:
    link: Link
    taps: Taps
    hearing: Hearing

    def take(self, event: Json) -> None:
        """Call this in a transaction."""
        incoming = self.link.incoming
        with incoming.skipped_if_unreadable(str(event.get("event_id"))):
            kind, sender, content = event["type"], event["sender"], event["content"]
            if kind == "m.room.redaction":
                self._note_deletion(str(content.get("redacts") or event.get("redacts")))
            elif sender == self.link.room.bot:  # even if it is listed: it reacts to every card
                self._note_echo(event)
            elif not content:
                pass  # it has been taken back
            elif kind == "m.reaction" and incoming.admits(sender):
                self.taps.take(event)
            elif kind in ("m.room.message", "m.sticker") and incoming.admits(sender):
                self.hearing.take(event)

    def _note_echo(self, event: Json) -> None:
        """If the answer to a send was lost, this is the first that the bridge hears of it."""
        link, echo = self.link, event["event_id"]
        if transaction := event["content"].get(MARKER):
            was_known = link.ledger.find(echo)
            link.ledger.arrived(str(transaction), echo, echoed=True)
            if not was_known and (copy := link.copy_of(link.ledger.find(echo))):
                link.refresh_later(copy.notice)

    def _note_deletion(self, event: str) -> None:
        link = self.link
        if message := link.ledger.find(event):
            link.ledger.offer(message.number, [])
            link.records.forget_topic(link.room.id, message.number)
            if copy := link.copy_of(message):
                link.records.forget_copy(copy)
