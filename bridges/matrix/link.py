"""What the parts of the bridge share."""

from collections.abc import Callable
from dataclasses import dataclass

from bridges.matrix.api import Json, Server
from bridges.matrix.errors import Declined
from bridges.matrix.ledger import Ledger, Message
from bridges.matrix.room import Room, enter
from bridges.matrix.settings import Settings
from daemon.chats.incoming import Incoming
from daemon.chats.records import Copy, Records
from daemon.chats.sending import Sender
from daemon.plugin import Context

MARKER = "nightdesk.message"  # in the content of a message, by which its echo is known
_ROOM_ADDRESS = "matrix:room"


@dataclass(kw_only=True)
class Link:
    context: Context[Settings]
    server: Server
    records: Records[str]
    ledger: Ledger
    sender: Sender
    incoming: Incoming
    refresh: Callable[[int], object]  # has the copies of a notice brought up to date
    room: Room  # a blank until the bot has entered it. Nothing is sent or read before that

    def copy_of(self, message: Message | None) -> Copy[str] | None:
        """None for the head of a thread, and for a message that is forgotten."""
        return self.records.copy_at(self.room.id, message.number) if message else None

    def refresh_later(self, notice_id: int) -> None:
        self.context.store.after_commit(lambda: self.refresh(notice_id))

    async def send(self, message: Message, content: Json) -> str:
        """Gives its event. However often this is tried, the room gets it once."""
        event = await self.post(content | {MARKER: message.transaction}, message.transaction)
        await self.records.commit(lambda: self.ledger.arrived(message.transaction, event))
        return event

    async def post(self, content: Json, transaction: str = "") -> str:
        try:
            return await self.server.send(self.room.id, content, transaction)
        except Declined as declined:
            if declined.code == "M_FORBIDDEN":  # where the bot may post, that is a spam filter's
                room = await enter(self.server, self.room.id, self.context.settings.users)
                declined.is_final = room.trouble is None
            raise


def address_of(thread: str) -> str:
    """For an answer that is to appear in this thread, or else in the room itself."""
    return f"matrix:{thread}" if thread else _ROOM_ADDRESS


def thread_at(address: str) -> str | None:
    """None if the address is empty or another channel's."""
    channel, _, thread = address.partition(":")
    return None if channel != "matrix" else "" if address == _ROOM_ADDRESS else thread
