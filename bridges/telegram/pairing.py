"""The one-time code. A running daemon has the bot's only poll, so it listens for `init`."""

import time
from typing import Any

from pydantic import Field

from daemon.plugin import Context, Model, Request, Route

PATH = "/telegram/pairing"
_LEASE = 30.0  # `init` asks again and again; a code ends soon after it has stopped


def carries(update: dict[str, Any], code: str) -> bool:
    """Is it the code, sent in a private chat, or a tap on the test card?"""
    match update:
        case {"message": {"text": str(text), "chat": {"type": "private"}, "from": {"id": int()}}}:
            return "".join(text.removeprefix("/start").split()) == code
        case {"callback_query": {"data": data, "from": {"id": int()}}}:
            return bool(data == code)
    return False


class Listen(Model):
    code: str = Field(pattern=r"^[0-9]{8}$")


class Heard(Model):
    updates: list[dict[str, Any]]


class PairingRelay:
    """Sets aside the updates that carry the code which `init` has named, until it fetches them."""

    def __init__(self, context: Context) -> None:
        self._code = ""
        self._until = 0.0
        self._heard: list[dict[str, Any]] = []
        context.route(
            Route(
                "POST",
                PATH,
                self._listen,
                "owner",
                summary="For `nightdesk init`: the updates that have carried this one-time code",
                body=Listen,
                reply=Heard,
            )
        )

    def takes(self, update: dict[str, Any]) -> bool:
        taken = time.monotonic() < self._until and carries(update, self._code)
        if taken:
            self._heard.append(update)
        return taken

    async def _listen(self, request: Request) -> Heard:
        code = (await request.body(Listen)).code
        heard = self._heard if code == self._code else []
        self._code = code
        self._until = time.monotonic() + _LEASE
        self._heard = []
        return Heard(updates=heard)
