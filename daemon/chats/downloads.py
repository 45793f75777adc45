"""Fetches the photos and files that the owner sends, apart from the poll, so that no tap waits."""

import asyncio
import json
import sqlite3
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from daemon.base import attachments
from daemon.base.errors import Refusal
from daemon.chats.health import Health
from daemon.chats.incoming import Incoming
from daemon.chats.records import Records
from daemon.notices.model import Typed
from daemon.runtime.context import Context

ALBUM_GAP = 2.0  # an album comes as several messages, and nothing marks its last
TELL_AFTER = 4  # failures
GIVE_UP_AFTER = 20  # failures, of those that no outage explains

CANNOT_LISTEN = "Agents cannot listen, so nothing was done. Type or dictate your words."
IS_NO_FILE = "Only text, photos and files reach an agent, so nothing was done."


@dataclass(frozen=True)
class Media:
    """A file that lies at the service."""

    file_id: str
    name: str
    size: int  # 0 where the service does not tell


@dataclass(frozen=True)
class _Part:
    """One stored message with a file."""

    id: int
    message: Typed
    media: Media
    refused: bool  # the owner has been told, and the rest of its album is dropped too


class Downloads:
    """A message is stored with its update, and removed in the transaction that passes it on.

    So it outlasts a restart, and takes effect once. An album is passed on whole or not at all.
    """

    def __init__(
        self,
        context: Context[Any],
        records: Records[Any],
        health: Health,
        incoming: Incoming,
        download: Callable[[Media], Awaitable[bytes]],
    ) -> None:
        self._context = context
        self._store = context.store
        self._table = f"{context.name}_downloads"
        self._records = records
        self._health = health
        self._incoming = incoming
        self._download = download
        self._news = asyncio.Event()

    def add(self, message: Typed, media: Media, album: str | None = None) -> None:
        """Call this in the update's transaction."""
        earlier = self._parts(album) if album else []
        refused = any(part.refused for part in earlier)
        if not refused:
            sizes = [*(part.media.size for part in earlier), media.size]
            try:
                self._context.attaching.check(message, sizes)
            except Refusal as refusal:
                self._tell(str(refusal), message)
                refused = True
        content = json.dumps({"message": asdict(message), "media": asdict(media)})
        self._store.insert(self._table, album=album, content=content, refused=refused)
        self._store.after_commit(self._news.set)

    async def run(self) -> None:
        while True:
            self._news.clear()
            first = self._store.one(f"SELECT * FROM {self._table} ORDER BY id LIMIT 1")
            if first is None:
                await self._news.wait()
            elif first["album"]:
                await self._pass_on(await self._settled(first["album"]), first["album"])
            else:
                await self._pass_on([_part(first)], None)

    async def _settled(self, album: str) -> list[_Part]:
        while True:
            parts = self._parts(album)
            await asyncio.sleep(ALBUM_GAP)
            if self._parts(album) == parts:
                return parts

    async def _pass_on(self, parts: list[_Part], album: str | None) -> None:
        captions = "\n".join(filter(None, (part.message.text for part in parts)))
        message = replace(parts[0].message, text=captions)
        kept, failure = None, ""
        if not any(part.refused for part in parts):
            try:
                files = [(p.media.name, await self._fetch(p.media, message)) for p in parts]
                kept = await asyncio.to_thread(self._context.attaching.keep, message, files)
            except Refusal as refusal:
                failure = str(refusal)

        def finish() -> bool:
            if album and self._parts(album) != parts:
                return False  # it has grown meanwhile, and is fetched again
            for part in parts:
                self._store.execute(f"DELETE FROM {self._table} WHERE id = ?", (part.id,))
            if failure:
                self._tell(failure, message, rings=True)
            return kept is not None and self._is_heard(kept)

        if not await self._records.commit(finish, durable=True) and kept:
            attachments.discard(self._context.home, kept.text)

    def _is_heard(self, message: Typed) -> bool:
        try:
            with self._store.savepoint():
                self._incoming.hear(message)
        except Refusal as refusal:
            self._tell(str(refusal), message)
        except sqlite3.OperationalError:
            raise  # `commit` tries again
        except Exception:
            self._context.log.exception("a file could not be passed on")
            self._tell("Your file could not be passed on. See the daemon's log.", message)
        else:
            return True
        return False

    async def _fetch(self, media: Media, message: Typed) -> bytes:
        """Raises Refusal."""
        name = attachments.harmless_name(media.name)
        service = self._health.service
        failures = unexplained = 0
        while True:
            try:
                return await self._download(media)
            except service.error as error:
                fault = service.read(error)
            failures += 1
            if self._health.polls_work():
                unexplained += 1
            cause = fault.cause
            if fault.is_final or unexplained >= GIVE_UP_AFTER:
                raise Refusal(
                    f"{service.title} did not hand over {name} ({cause}), so that message has "
                    "reached no agent. Please send it again."
                )
            if failures == TELL_AFTER:
                waiting = f"{name} could not be fetched at once ({cause}). nightdesk keeps trying."
                await self._records.commit(partial(self._tell, waiting, message))
            await asyncio.sleep(fault.pause(failures))

    def _parts(self, album: str) -> list[_Part]:
        sql = f"SELECT * FROM {self._table} WHERE album = ? ORDER BY id"
        return [_part(row) for row in self._store.all(sql, (album,))]

    def _tell(self, text: str, message: Typed, *, rings: bool = False) -> None:
        self._incoming.tell(text, message.address, rings=rings)


def _part(row: sqlite3.Row) -> _Part:
    content = json.loads(row["content"])
    message = Typed(**content["message"] | {"earlier": tuple(content["message"]["earlier"])})
    return _Part(row["id"], message, Media(**content["media"]), bool(row["refused"]))
