"""Joins the parts into one channel and starts it. Nothing here waits for the network."""

from functools import partial

from mautrix.errors import MatrixError

from bridges.matrix import ledger
from bridges.matrix.api import Server
from bridges.matrix.errors import MATRIX, read
from bridges.matrix.hearing import Hearing
from bridges.matrix.link import Link
from bridges.matrix.posting import Posting
from bridges.matrix.reactions import Reactions
from bridges.matrix.reading import Reading
from bridges.matrix.room import Room
from bridges.matrix.settings import Settings
from bridges.matrix.syncing import Syncing
from bridges.matrix.taps import Taps
from bridges.matrix.threads import Threads
from daemon.chats.channel import KitChannel
from daemon.chats.downloads import Media
from daemon.chats.health import Health
from daemon.chats.records import Records, tables
from daemon.chats.sending import Pace, Sent
from daemon.plugin import ChannelHealth, Context, Conversation, Delivery, OwnerChat

PACE = Pace(usual=0.2, scarce=15)  # a third of what Synapse allows by default


class MatrixChannel(KitChannel):
    """One room, in which a bot's account speaks for nightdesk.

    Outwards, `Posting` turns a delivery into a message or an edit, and `Reactions` gives it its
    buttons. Inwards, `Syncing` fetches the room's events and `Reading` acts on them.
    """

    def __init__(self, context: Context[Settings]) -> None:
        health = Health(context, MATRIX)
        super().__init__(context, Records(context, ""), health, PACE)
        self._link = link = Link(
            context=context,
            server=Server(context.settings.homeserver, context.settings.token),
            records=self._records,
            ledger=ledger.Ledger(context),
            sender=self._sender,
            incoming=self._incoming,
            refresh=self.refresh_later,
            room=Room(id="", bot="", joined=frozenset(), is_public=False, trouble=None),
        )
        self._threads = Threads(link)
        self._reactions = Reactions(link)
        self._posting = Posting(link, self._threads, self._reactions)
        taps = Taps(link, self._reactions)
        reading = Reading(link, taps, Hearing(link, taps, self._downloads))
        self._syncing = Syncing(link, health, reading.take, ready=self._take_up_work)

    async def listen(self) -> None:
        await self._syncing.run()

    async def deliver(self, delivery: Delivery) -> Sent:
        return await self._posting.deliver(delivery)

    async def refresh(self, notice_id: int) -> None:
        await self._posting.refresh(notice_id)

    async def show_status(self, who: Conversation) -> None:
        await self._threads.show_status(who)

    async def fetch(self, media: Media) -> bytes:
        return await self._link.server.download(media.file_id)

    async def sweep(self) -> None:
        await super().sweep()
        await self._records.commit(self._link.ledger.sweep)

    async def close(self) -> None:
        await self._link.server.close()

    def owner_chat(self) -> OwnerChat | None:
        settings = self._link.context.settings
        is_group = self._link.room.is_group
        return OwnerChat(id=settings.room, is_group=is_group) if settings.users else None

    async def probe(self) -> ChannelHealth:
        try:
            await self._syncing.look_around()
        except MatrixError as error:
            return ChannelHealth(reachable=False, detail=str(read(error).trouble))
        return self.health()

    def _take_up_work(self) -> None:
        self._reactions.tidy_later()
        # The room or the bot may be new.
        again = partial(self._records.commit, self._context.outbox().look_at_cards_again)
        self._sender.soon("cards", again)


def start(context: Context[Settings]) -> None:
    context.migrate(tables("matrix"), ledger.TABLES)
    MatrixChannel(context).serve(threads=context.settings.threads)
