"""Follows the room. The place up to which it has been read moves once the events are stored."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial

from mautrix.errors import MatrixError

from bridges.matrix.api import Json
from bridges.matrix.errors import Declined, Unusable
from bridges.matrix.link import Link
from bridges.matrix.room import enter
from daemon.chats.health import Health


@dataclass(frozen=True)
class Place:
    since: str  # where the last sync ended
    gap: str = ""  # how far the events that the next one leaves out have been read


class Syncing:
    """Nothing is sent until the room has been found usable, and all that waits in it is read."""

    def __init__(
        self, link: Link, health: Health, take: Callable[[Json], None], ready: Callable[[], None]
    ) -> None:
        self._link = link
        self._health = health
        self._take = take
        self._ready = ready
        self._began = time.monotonic()
        link.sender.may_send.clear()

    async def run(self) -> None:
        failures = 0
        # The first poll, and one after a failure, looks at the room and does not wait.
        is_following = False
        while True:
            try:
                if not is_following:
                    await self.look_around()
                await self._poll(self._link.context.settings.poll if is_following else 0)
            except MatrixError as error:
                failures += 1
                is_following = False
                await self._health.wait_out("poll", error, failures)
                continue
            failures = 0
            is_following = True
            self._health.worked("poll")
            if not self._link.sender.may_send.is_set():
                self._link.sender.may_send.set()
                self._ready()

    async def look_around(self) -> None:
        link, settings = self._link, self._link.context.settings
        try:
            # An address is looked up once, so that it cannot lead elsewhere halfway.
            link.room = await enter(link.server, link.room.id or settings.room, settings.users)
        except Unusable:
            link.sender.may_send.clear()
            raise
        link.records.bot = link.room.bot
        self._health.bot = link.room.bot.removeprefix("@")
        if link.room.trouble:
            self._health.failed("chat", link.room.trouble)
        else:
            self._health.worked("chat")

    async def _poll(self, seconds: float) -> None:
        link, room = self._link, self._link.room.id
        stored = link.context.store.get(self._place_key)
        place = Place(**stored) if stored else Place("")
        try:
            answer = await link.server.sync(room, place.since, seconds)
        except Declined as declined:
            if declined.status == 400 and declined.code:  # the homeserver no longer knows the place
                self._began = time.monotonic()
                await link.records.commit(lambda: link.context.store.put(self._place_key, None))
            raise
        rooms = answer.get("rooms", {})
        news = rooms.get("join", {}).get(room) or rooms.get("leave", {}).get(room) or {}
        timeline = news.get("timeline", {})
        events: list[Json] = timeline.get("events", [])
        if place.since and (timeline.get("limited") or any("state_key" in each for each in events)):
            await self.look_around()
        if not place.since:
            events = self._without_history(events)
        elif timeline.get("limited"):
            await self._read_gap(place, timeline.get("prev_batch") or answer["next_batch"])
        if events or place != Place(answer["next_batch"]):
            await self._store(events, Place(answer["next_batch"]))

    def _without_history(self, events: list[Json]) -> list[Json]:
        """What was said before nightdesk first came is not meant for it. Ages need no clock."""
        oldest = (time.monotonic() - self._began) * 1000
        return [each for each in events if each.get("unsigned", {}).get("age", oldest) < oldest]

    async def _read_gap(self, place: Place, end: str) -> None:
        start: str | None = place.gap or place.since
        while start:
            page = await self._link.server.events_between(self._link.room.id, start, end)
            await self._store(page["chunk"], Place(place.since, page.get("end") or start))
            start = None if page.get("end") == start else page.get("end")

    async def _store(self, events: list[Json], place: Place) -> None:
        """One by one, since each must find the daemon as the one before has left it."""
        link = self._link
        for event in events:
            is_listed = event.get("sender") in link.context.settings.users
            await link.records.commit(partial(self._take, event), durable=is_listed)
        await link.records.commit(lambda: link.context.store.put(self._place_key, asdict(place)))

    @property
    def _place_key(self) -> str:
        return f"matrix:place:{self._link.room.bot}:{self._link.room.id}"
