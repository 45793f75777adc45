"""Keeps the bot's reactions on each message in step with the buttons that it offers.

Every reaction counts against the homeserver's rate limit, as a message does. So only a new
message's first ones go out with it, and the rest follow one by one while nothing else waits.
"""

from functools import partial

from mautrix.errors import MatrixError

from bridges.matrix.errors import read
from bridges.matrix.ledger import Key
from bridges.matrix.link import Link

AT_ONCE = 2  # Allow and Deny


class Reactions:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def add_first(self, message: int) -> None:
        for key in self._link.ledger.keys(message)[:AT_ONCE]:
            if key.wanted and key.reaction is None:
                await self._put_right(key)

    def tidy_later(self) -> None:
        sender = self._link.sender
        if key := self._link.ledger.next_untidy(self._link.room.id):
            (sender.soon if key.wanted else sender.later)("reactions", self._tidy_one)

    def take_back(self, tap: str) -> None:
        """Nobody can react twice with one key. This needs the right to remove others' messages."""
        link = self._link
        link.sender.soon(("tap", tap), partial(link.server.redact, link.room.id, tap))

    async def _tidy_one(self) -> None:
        if key := self._link.ledger.next_untidy(self._link.room.id):
            await self._put_right(key)
            self.tidy_later()

    async def _put_right(self, key: Key) -> None:
        """One that the room does not allow is given up: the legend still names the key."""
        link, room = self._link, self._link.room
        reaction = None
        try:
            if key.reaction:
                await link.server.redact(room.id, key.reaction)
            elif event := link.ledger.get(key.message).event:
                reaction = await link.server.react(room.id, event, key.key, room.bot)
        except MatrixError as error:
            fault = read(error)
            if not (fault.is_final or fault.is_closed):
                raise
            link.context.log.warning("a reaction was refused", cause=fault.cause)
        await link.records.commit(lambda: link.ledger.reacted(key, reaction))
