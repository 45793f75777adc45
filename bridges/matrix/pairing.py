"""From a bot's login to a room in which the owner has shown who they are."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from mautrix.api import Method, Path, PathBuilder
from mautrix.errors import MatrixError

from bridges.matrix import render, said
from bridges.matrix.api import Json, Server
from bridges.matrix.errors import Declined, read
from bridges.matrix.keys import ALLOW, DENY, is_same
from bridges.matrix.room import Room, enter
from bridges.matrix.settings import PAIR, Settings, check_homeserver
from daemon.base.text import span
from daemon.chats.pairing import (
    CODE_LIFE,
    NO_TAP,
    TAP_ARRIVED,
    TAP_PATIENCE,
    TEST_CARD,
    TEST_WORDS,
    new_code,
)
from daemon.cli.output import say
from daemon.plugin import Notice, Refusal

T = TypeVar("T")

_MOST_FAILURES = 5
_LONGEST_WAIT = 60.0
_NEW_ROOM = {
    "name": "nightdesk",
    "preset": "private_chat",
    "initial_state": [
        {"type": "m.room.history_visibility", "content": {"history_visibility": "invited"}},
        {"type": "m.room.guest_access", "content": {"guest_access": "forbidden"}},
    ],
}


@dataclass(frozen=True, kw_only=True)
class Answers:
    """What was typed: the bot's name and password, or else its token."""

    homeserver: str
    bot: str
    password: str
    token: str
    user: str


class Pairing:
    """A mistyped id may be a stranger's. So only the one-time code gets anyone listed."""

    def __init__(self, known: Settings, answers: Answers) -> None:
        self._known = known
        self._answers = answers
        self._user = answers.user
        self._since = ""

    async def carry_out(self, save: Callable[[Settings], None]) -> None:
        """Raises Refusal. Whatever was made for a pairing that fails is taken back."""
        homeserver = await self._find_homeserver()
        self._server = server = Server(homeserver, self._answers.token)
        try:
            async with contextlib.AsyncExitStack() as self._undo:
                token = self._answers.token or await self._log_in()
                room = await self._open_room()
                await self._prove(room)
                self._undo.pop_all()
            say(f"Paired with {self._user}.")
            paired = {"homeserver": homeserver, "token": token, "room": self._known.room or room.id}
            try:
                await self._test_card(room)
            finally:
                save(self._known.model_copy(update=paired))
        except MatrixError as error:
            raise Refusal(str(read(error).trouble)) from None
        finally:
            await server.close()

    async def _find_homeserver(self) -> str:
        """The name in a user's id may only point to the server, as matrix.org does."""
        typed = self._answers.homeserver
        # An address in the config, on this network or of a tunnel is meant as it stands.
        if typed == self._known.homeserver or not typed.startswith("https:"):
            return typed
        asked = Server(typed, "")
        try:
            pointer = await asked.call(Method.GET, ".well-known/matrix/client")
            found = check_homeserver(pointer["m.homeserver"]["base_url"])
        except (MatrixError, LookupError, TypeError, ValueError, AttributeError):
            return typed
        finally:
            await asked.close()
        return found if found.startswith("https:") else typed

    async def _log_in(self) -> str:
        login = {
            "type": "m.login.password",
            "identifier": {"type": "m.id.user", "user": self._answers.bot},
            "password": self._answers.password,
            "initial_device_display_name": "nightdesk",
        }
        try:
            answer = await _patiently(lambda: self._server.call(Method.POST, Path.v3.login, login))
        except Declined as declined:
            if not declined.code:
                raise
            raise Refusal(f"the bot could not log in ({read(declined).cause})") from None
        self._server.use_token(answer["access_token"])
        self._unless_paired(Path.v3.logout)
        return str(answer["access_token"])

    async def _open_room(self) -> Room:
        server = self._server
        if await _patiently(server.whoami) == self._user:
            raise Refusal("the bot needs an account of its own: that login is yours")
        name = self._known.room
        if not name:
            made = await _patiently(lambda: server.call(Method.POST, Path.v3.createRoom, _NEW_ROOM))
            name = made["room_id"]
            self._unless_paired(Path.v3.rooms[name].leave)
        room = await _patiently(lambda: enter(server, name, [self._user]))
        if room.is_public:
            raise Refusal(f"anyone can read {name}; make it private, or remove `room`")
        self._since = (await _patiently(lambda: server.sync(room.id, "", 0, 1)))["next_batch"]
        if self._user not in room.joined:
            who, path = {"user_id": self._user}, Path.v3.rooms[room.id]
            await _patiently(lambda: server.call(Method.POST, path.invite, who))
            self._unless_paired(path.kick, who)
            say("", f"{room.bot} has invited {self._user} to a room. Accept that.")
        return room

    def _unless_paired(self, path: PathBuilder, content: Json | None = None) -> None:
        async def undo() -> None:
            with contextlib.suppress(MatrixError):
                await self._server.call(Method.POST, path, content)

        self._undo.push_async_callback(undo)

    async def _prove(self, room: Room) -> None:
        code = new_code()
        say(f"Send this in the room within {span(CODE_LIFE)}:  !start {code}")
        async for event in self._heard(room, CODE_LIFE):
            if said.text_of(event["content"], ["help"]).removeprefix("/help").split() == [code]:
                return
        raise Refusal(f"no code came from {self._user}, so nothing was saved; run {PAIR}")

    async def _test_card(self, room: Room) -> None:
        server = self._server

        def card(text: str) -> Json:
            return render.render(Notice(title=TEST_CARD, text=text)).content({}, render.RINGING)

        words = f"{TEST_WORDS}\n\n{ALLOW} Allow\n{DENY} Deny"
        content = render.mentioning(card(words), [self._user])
        sent = await _patiently(lambda: server.send(room.id, content))
        await _patiently(lambda: server.react(room.id, sent, ALLOW, room.bot))
        await _patiently(lambda: server.react(room.id, sent, DENY, room.bot))
        say("A test card is in the room. Tap one of the reactions under it.")
        outcome = NO_TAP
        async for event in self._heard(room, TAP_PATIENCE):
            match event["content"].get("m.relates_to"):
                case {"event_id": target, "key": str(key)} if target == sent:
                    if is_same(key, ALLOW) or is_same(key, DENY):
                        outcome = TAP_ARRIVED
                        break
        say(outcome)
        with contextlib.suppress(MatrixError):
            await server.send(room.id, render.edit(sent, card(outcome)))

    async def _heard(self, room: Room, seconds: float) -> AsyncIterator[Json]:
        """What the user does in the room, for that long."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            answer = await _patiently(lambda: self._server.sync(room.id, self._since, 10))
            self._since = answer["next_batch"]
            news = answer.get("rooms", {}).get("join", {}).get(room.id, {})
            for event in news.get("timeline", {}).get("events", []):
                if event["sender"] == self._user:
                    yield event


async def _patiently(call: Callable[[], Awaitable[T]]) -> T:
    """Wait out a short rate limit or hiccup."""
    failures = 0
    while True:
        try:
            return await call()
        except MatrixError as error:
            fault = read(error)
            failures += 1
            passes = fault.trouble.state in ("limited", "unreachable") and not fault.is_final
            if not passes or failures > _MOST_FAILURES or fault.pause(failures) > _LONGEST_WAIT:
                raise
        await asyncio.sleep(fault.pause(failures))
