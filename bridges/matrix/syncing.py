"""Follows the room. The place up to which it has been read moves once the events are stored."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from mautrix.errors import MatrixError

from bridges.matrix.api import Json
from bridges.matrix.errors import Declined
from bridges.matrix.link import Link
from bridges.matrix.place import Bookmark, Place
from bridges.matrix.room import enter
from daemon.chats.health import Health
from daemon.plugin import Notice

_SLACK = 60.0  # an event that is read twice does nothing
_PLACE_LOST = Notice(
    title="The homeserver has lost nightdesk's place in the room",
    text="The latest events were read again. Repeat any tap or message that has had no answer.",
)


class Syncing:
    """Nothing is sent before the first poll, nor after a failed one until the room is seen again.

    It may have been encrypted meanwhile.
    """

    def __init__(
        self, link: Link, health: Health, take: Callable[[Json], None], ready: Callable[[], None]
    ) -> None:
        self._link = link
        self._health = health
        self._take = take
        self._ready = ready
        self._bookmark = Bookmark(link)
        link.sender.may_send.clear()

    async def run(self) -> None:
        may_send = self._link.sender.may_send
        failures = 0
        has_begun = False
        while True:
            try:
                if not has_begun:
                    await self.look_around()
                    await self._bookmark.compare()
                    await self._poll(0)
                    has_begun = True
                    may_send.set()
                    self._ready()
                elif failures:  # it does not wait: it is to show at once how things are
                    await self.look_around()
                    may_send.set()
                    await self._poll(0)
                else:
                    await self._poll(self._link.context.settings.poll)
            except MatrixError as error:
                failures += 1
                may_send.clear()
                await self._health.wait_out("poll", error, failures)
            else:
                failures = 0

    async def look_around(self) -> None:
        link, settings = self._link, self._link.context.settings
        # An address is looked up once, so that it cannot lead elsewhere halfway.
        link.room = await enter(link.server, link.room.id or settings.room, settings.users)
        link.records.bot = link.room.bot
        self._health.bot = link.room.bot.removeprefix("@")
        if link.room.trouble:
            self._health.failed("chat", link.room.trouble)
        else:
            self._health.worked("chat")

    async def _poll(self, seconds: float) -> None:
        place = self._bookmark.get()
        try:
            await self._read_on(place, seconds)
        except Declined as declined:
            if declined.is_final and place.since:
                await self._bookmark.put(Place(at=place.at - _SLACK, acts=place.acts))
                await self._link.records.commit(lambda: self._link.context.notify(_PLACE_LOST))
            raise

    async def _read_on(self, place: Place, seconds: float) -> None:
        link, room = self._link, self._link.room.id
        answer = await link.server.sync(room, place.since, seconds)
        rooms, end = answer.get("rooms", {}), answer["next_batch"]
        news = rooms.get("join", {}).get(room) or rooms.get("leave", {}).get(room) or {}
        timeline = news.get("timeline", {})
        events: list[Json] = timeline.get("events", [])
        has_gap = bool(place.since and timeline.get("limited"))
        if not place.since:
            events = _younger_than(link.context.now() - place.at, events)
        if has_gap or any("state_key" in event for event in events):
            await self.look_around()
        if has_gap:
            await self._read_gap(place, timeline.get("prev_batch") or end)
        self._health.worked("poll")
        has_acted = await self._take_all(events) or has_gap
        if end != place.since:
            acts = place.acts + has_acted
            await self._bookmark.put(Place(at=link.context.now(), since=end, acts=acts))

    async def _read_gap(self, place: Place, end: str) -> None:
        start = place.gap or place.since
        while True:
            page = await self._link.server.events_between(self._link.room.id, start, end)
            await self._take_all(page["chunk"])
            if page.get("end") in (None, start):
                return
            start = page["end"]
            await self._bookmark.put(replace(place, gap=start))

    async def _take_all(self, events: list[Json]) -> bool:
        """True if one is a listed user's.

        Each has its own transaction, to find the daemon as the one before has left it.
        """
        users = self._link.context.settings.users
        for event in events:
            is_listed = event.get("sender") in users
            await self._link.records.commit(partial(self._take, event), durable=is_listed)
        return any(event.get("sender") in users for event in events)


def _younger_than(seconds: float, events: list[Json]) -> list[Json]:
    """What was said before nightdesk came is not meant for it. Ages need no clocks to agree."""
    oldest = seconds * 1000
    return [event for event in events if event.get("unsigned", {}).get("age", oldest) < oldest]
