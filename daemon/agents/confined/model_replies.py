"""Takes a model's reply apart into events, and keeps credentials out of what is passed on."""

import json
import re
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass

from daemon.agents.confined.model_api import Credential
from daemon.agents.fields import Json, nested
from daemon.base.errors import Unreachable
from daemon.base.masking import MASK, mask

LARGEST_REPLY = 256 * 2**20
LARGEST_ERROR = 2**16
_SHORTEST_SECRET = 8
_EVENT_END = re.compile(rb"\r?\n\r?\n")
_DATA = re.compile(rb"^data:(.*)", re.MULTILINE)
_UNPASSED = re.compile(
    r"connection|keep-alive|transfer-encoding|trailer|upgrade|content-(length|encoding)|alt-svc"
    r"|location|set-cookie|.*authenticate|.*authorization|.*api-key"
)


@dataclass(frozen=True)
class Piece:
    """One event of a stream, or all of a reply that is not streamed."""

    content: bytes
    events: list[Json]

    @property
    def tells_of_error(self) -> bool:
        return any(
            event.get("type") == "error" or event.get("error") or nested(event, "response", "error")
            for event in self.events
        )


async def pieces(chunks: AsyncIterator[bytes]) -> AsyncIterator[Piece]:
    """A stream is known by its first byte, since not every server names its content type."""
    held = bytearray()
    size = 0
    first = b""
    async for chunk in chunks:
        if (size := size + len(chunk)) > LARGEST_REPLY:
            raise Unreachable("the model's reply does not end")
        first = first or chunk.lstrip()[:1]
        searched = max(len(held) - 3, 0)
        held += chunk
        while first not in b"{[" and (end := _EVENT_END.search(held, searched)):
            content = bytes(held[: end.end()])
            del held[: len(content)]
            searched = 0
            yield _streamed(content)
    if rest := bytes(held):
        yield Piece(rest, _objects(rest)) if first in b"{[" else _streamed(rest)


def _streamed(content: bytes) -> Piece:
    return Piece(content, _objects(b"\n".join(_DATA.findall(content))))


def _objects(content: bytes) -> list[Json]:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return []
    listed = value if isinstance(value, list) else [value]
    return [each for each in listed if isinstance(each, dict)]


def without_secrets(error: bytes, credential: Credential) -> bytes:
    """A server may quote the key that it has rejected."""
    words = error.decode(errors="replace")
    for secret in _secrets(credential):
        words = words.replace(secret, MASK).replace(secret.replace("/", r"\/"), MASK)
    return (mask(words) if len(words) < LARGEST_ERROR else words).encode()


def headers_to_pass(headers: Mapping[str, str], credential: Credential) -> dict[str, str]:
    secrets = _secrets(credential)
    return {
        name: value
        for name, value in headers.items()
        if not _UNPASSED.fullmatch(name) and not any(secret in value for secret in secrets)
    }


def _secrets(credential: Credential) -> list[str]:
    """Longest first, since one may be a part of another."""
    words = {word for value in credential.headers.values() for word in value.split()}
    return sorted((word for word in words if len(word) >= _SHORTEST_SECRET), key=len, reverse=True)
