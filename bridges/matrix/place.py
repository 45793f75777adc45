"""How far the room has been read."""

from dataclasses import asdict, dataclass, replace
from functools import partial

from bridges.matrix.link import Link
from daemon.plugin import Notice

_RESTORED = Notice(
    title="nightdesk's database is older than its Matrix room",
    text="It may be from a backup. What you did here since then is not done again. The earlier "
    "messages no longer take taps, and open cards are sent anew: some may have been settled.",
    priority="important",
)


@dataclass(frozen=True, kw_only=True)
class Place:
    at: float  # when it was reached. With no `since`, nothing older is read
    since: str = ""  # where the last sync ended
    gap: str = ""  # how far the events that the next one leaves out have been read
    acts: int = 0  # how many polls have brought something from a listed user


class Bookmark:
    """The place is in the database, and a copy of it in the bot's account.

    A room keeps every tap. Without that copy, a restored backup would carry them all out again.
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        self._began = link.context.now()

    def get(self) -> Place:
        stored = self._link.context.store.get(self._key)
        return Place(**stored) if stored else Place(at=self._began)

    async def put(self, place: Place) -> None:
        link, is_to_be_copied = self._link, place.acts > self.get().acts
        store = partial(link.context.store.put, self._key, asdict(place))
        await link.records.commit(store, durable=is_to_be_copied)
        if is_to_be_copied:
            link.sender.soon("place", self._copy_out)

    async def compare(self) -> None:
        """Skip what the account says has been read."""
        link, here = self._link, self.get()
        there = await link.server.note(link.room.bot, link.room.id)
        if there.get("acts", 0) < here.acts:
            link.sender.soon("place", self._copy_out)
        elif there.get("acts", 0) > here.acts:
            ahead = replace(here, acts=there["acts"])
            await link.records.commit(partial(self._skip, ahead, there["since"]), durable=True)

    def _skip(self, place: Place, since: str) -> None:
        link = self._link
        if place.since:  # otherwise the database is new, and reads no history anyway
            place = replace(place, since=since, gap="")
            link.ledger.forget_copies(link.room.id)  # their keys may mean something else by now
            link.context.notify(_RESTORED)
        link.context.store.put(self._key, asdict(place))

    async def _copy_out(self) -> None:
        link, place = self._link, self.get()
        await link.server.note(
            link.room.bot, link.room.id, {"acts": place.acts, "since": place.since}
        )

    @property
    def _key(self) -> str:
        return f"matrix:place:{self._link.room.bot}:{self._link.room.id}"
