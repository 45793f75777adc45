"""Fetches the photos and files that the owner sends, apart from the poll, so that no tap waits."""

import asyncio
import json
import sqlite3
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial

from telegram import Bot
from telegram.error import BadRequest, TelegramError

from bridges.telegram.api import download
from bridges.telegram.errors import pause_after, says
from bridges.telegram.media import Media
from bridges.telegram.records import Records
from bridges.telegram.settings import Settings
from daemon.base import attachments
from daemon.plugin import Context, Notice, Refusal, Typed, excerpt

ALBUM_GAP = 2.0  # an album comes as several messages, and nothing marks its last
TELL_AFTER = 4  # failures
GIVE_UP_AFTER = 20  # failures, of those that no outage explains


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
        context: Context[Settings],
        bot: Bot,
        records: Records,
        *,
        hear: Callable[[Typed], None],
        polls_work: Callable[[], bool],
    ) -> None:
        self._context = context
        self._store = context.store
        self._bot = bot
        self._records = records
        self._hear = hear
        self._polls_work = polls_work
        self._news = asyncio.Event()

    def add(self, message: Typed, media: Media, album: str | None) -> None:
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
        self._store.insert("telegram_downloads", album=album, content=content, refused=refused)
        self._store.after_commit(self._news.set)

    async def run(self) -> None:
        while True:
            self._news.clear()
            first = self._store.one("SELECT * FROM telegram_downloads ORDER BY id LIMIT 1")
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
                self._store.execute("DELETE FROM telegram_downloads WHERE id = ?", (part.id,))
            if failure:
                self._tell(failure, message, rings=True)
            return kept is not None and self._is_heard(kept)

        if not await self._records.commit(finish, durable=True) and kept:
            attachments.discard(self._context.home, kept.text)

    def _is_heard(self, message: Typed) -> bool:
        try:
            with self._store.savepoint():
                self._hear(message)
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
        failures = unexplained = 0
        while True:
            try:
                return await download(self._bot, media.file_id)
            except TelegramError as error:
                if says(error, "too big"):
                    raise attachments.too_large() from None
                cause = excerpt(error.message, 200)
                failures += 1
                if self._polls_work():
                    unexplained += 1
                is_final = isinstance(error, BadRequest) and not says(error, "temporarily")
                if is_final or unexplained >= GIVE_UP_AFTER:
                    raise Refusal(
                        f"Telegram did not hand over {name} ({cause}), so that message has "
                        "reached no agent. Please send it again."
                    ) from None
                pause = pause_after(error, failures)
            if failures == TELL_AFTER:
                waiting = f"{name} could not be fetched at once ({cause}). nightdesk keeps trying."
                await self._records.commit(partial(self._tell, waiting, message))
            await asyncio.sleep(pause)

    def _parts(self, album: str) -> list[_Part]:
        sql = "SELECT * FROM telegram_downloads WHERE album = ? ORDER BY id"
        return [_part(row) for row in self._store.all(sql, (album,))]

    def _tell(self, text: str, message: Typed, *, rings: bool = False) -> None:
        """It rings where the owner may have put the phone down, thinking that all is well."""
        notice = Notice(title="", text=text, priority="reply", address=message.address)
        self._context.notify(replace(notice, priority="important") if rings else notice)


def _part(row: sqlite3.Row) -> _Part:
    content = json.loads(row["content"])
    message = Typed(**content["message"] | {"earlier": tuple(content["message"]["earlier"])})
    return _Part(row["id"], message, Media(**content["media"]), bool(row["refused"]))
