"""The calls to the homeserver. Each raises MatrixError, and none waits without end."""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any

import aiohttp
from mautrix.api import HTTPAPI, MediaPath, Method, Path, PathBuilder
from mautrix.errors import MatrixError

from bridges.matrix.errors import Declined
from daemon.base.attachments import LARGEST, too_large
from daemon.base.text import new_id
from daemon.chats.connection import LONGEST_TRANSFER, PATIENCE, session_for, within
from daemon.plugin import remember_secret

Json = dict[str, Any]

PAGE = 100  # events in one answer

MEDIA_ADDRESS = re.compile(r"mxc://[\w\[][\w.:\]-]*/[\w-]+", re.ASCII)
_NOTHING: Json = {"types": []}


class Server:
    """One account at a homeserver. Making it needs a running loop, but makes no call."""

    def __init__(self, homeserver: str, token: str) -> None:
        self._session = session_for(homeserver, raise_for_status=_check_status)
        self._api = HTTPAPI(homeserver, client_session=self._session)
        self.use_token(token)

    def use_token(self, token: str) -> None:
        remember_secret(token)
        self._api.token = token

    async def close(self) -> None:
        await self._session.close()

    async def call(
        self,
        method: Method,
        path: PathBuilder | str,
        content: Json | bytes | None = None,
        *,
        query: Mapping[str, str] | None = None,
        patience: float = PATIENCE,
    ) -> Any:
        headers = {"Content-Type": "text/plain; charset=utf-8"} if type(content) is bytes else {}
        async with within(patience, MatrixError):
            return await self._api.request(
                method, path, content, headers, query, sensitive=content is not None
            )

    async def whoami(self) -> str:
        return str((await self.call(Method.GET, Path.v3.account.whoami))["user_id"])

    async def room_id(self, room: str) -> str:
        if room.startswith("!"):
            return room
        return str((await self.call(Method.GET, Path.v3.directory.room[room]))["room_id"])

    async def join(self, room: str) -> None:
        await self.call(Method.POST, Path.v3.join[room])

    async def state(self, room: str) -> list[Json]:
        return list(await self.call(Method.GET, Path.v3.rooms[room].state))

    async def sync(self, room: str, since: str, seconds: float, limit: int = PAGE) -> Json:
        """What has happened in that room. It waits that long for something to happen."""
        quiet = {"ephemeral": _NOTHING, "account_data": _NOTHING}
        of_room = {"rooms": [room], "timeline": {"limit": limit}, **quiet}
        wanted = json.dumps({"presence": _NOTHING, "account_data": _NOTHING, "room": of_room})
        query = {"filter": wanted, "timeout": str(int(seconds * 1000)), "set_presence": "offline"}
        query |= {"since": since} if since else {}
        return dict(
            await self.call(Method.GET, Path.v3.sync, query=query, patience=seconds + PATIENCE)
        )

    async def event(self, room: str, event: str) -> Json:
        return dict(await self.call(Method.GET, Path.v3.rooms[room].event[event]))

    async def note(self, bot: str, room: str, content: Json | None = None) -> Json:
        """Read or write what the bot's account keeps about the room. Only the bot can see it."""
        path = Path.v3.user[bot].rooms[room].account_data["nightdesk.place"]
        try:
            return dict(await self.call(Method.PUT if content else Method.GET, path, content))
        except Declined as declined:
            if declined.is_final:  # there is none yet
                return {}
            raise

    async def events_between(self, room: str, start: str, end: str) -> Json:
        """One page, the oldest first."""
        query = {"dir": "f", "from": start, "to": end, "limit": str(PAGE)}
        path = Path.v3.rooms[room].messages
        return dict(await self.call(Method.GET, path, query=query))

    async def send(self, room: str, content: Json, transaction: str = "") -> str:
        """Gives the event's id. The same `transaction` again makes no second event."""
        return await self._put(Path.v3.rooms[room].send["m.room.message"], content, transaction)

    async def react(self, room: str, event: str, key: str, bot: str) -> str:
        """Gives the id of the reaction, also where an earlier try has put it there."""
        relation = {"rel_type": "m.annotation", "event_id": event, "key": key}
        reactions = Path.v3.rooms[room].send["m.reaction"]
        try:
            return await self._put(reactions, {"m.relates_to": relation})
        except Declined as declined:
            if declined.code == "M_DUPLICATE_ANNOTATION":
                path = Path.v1.rooms[room].relations[event]["m.annotation"]
                for each in (await self.call(Method.GET, path, query={"limit": "500"}))["chunk"]:
                    if each["sender"] == bot and each["content"].get("m.relates_to") == relation:
                        return str(each["event_id"])
            raise

    async def redact(self, room: str, event: str) -> None:
        await self._put(Path.v3.rooms[room].redact[event], {})

    async def _put(self, path: PathBuilder, content: Json, transaction: str = "") -> str:
        answer = await self.call(Method.PUT, path[transaction or new_id(24)], content)
        return str(answer["event_id"])

    async def upload(self, name: str, text: bytes) -> str:
        path, query = MediaPath.v3.upload, {"filename": name}
        try:
            stored = await self.call(
                Method.POST, path, text, query=query, patience=LONGEST_TRANSFER
            )
        except Declined as declined:
            declined.is_final |= declined.status == 403  # a quota, which must not hold up the rest
            raise
        return str(stored["content_uri"])

    async def download(self, address: str) -> bytes:
        """Through the homeserver, whichever server has it. Raises Refusal if it is too large."""
        url = self._api.get_download_url(address, authenticated=True)
        login = {"Authorization": f"Bearer {self._api.token}"}
        content = bytearray()
        async with (
            within(LONGEST_TRANSFER, MatrixError),
            self._session.get(url, headers=login) as response,
        ):
            async for piece in response.content.iter_any():
                content += piece
                if len(content) > LARGEST:
                    raise too_large()
        return bytes(content)


async def _check_status(response: aiohttp.ClientResponse) -> None:
    """In place of the library's own errors, which drop the pause that a 429 asks for."""
    if response.status < 300:
        return
    said: Json = {}
    with contextlib.suppress(ValueError, TypeError):  # a proxy's page is no JSON
        said = dict(await response.json(content_type=None))
    response.release()
    words = str(said.get("error") or response.reason)
    wait = _pause_asked(response.headers.get("Retry-After", ""), said.get("retry_after_ms"))
    raise Declined(response.status, str(said.get("errcode", "")), words, wait)


def _pause_asked(header: str, milliseconds: object) -> float | None:
    if isinstance(milliseconds, int | float) and milliseconds > 0:
        return milliseconds / 1000
    return (int(header) or None) if header.isdecimal() else None
