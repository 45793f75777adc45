"""Reads a request at the model's door, so that the vendor can only read it the same way."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from aiohttp import web

from daemon.agents.confined.model_api import ModelApi, ModelRequest
from daemon.agents.fields import Json
from daemon.base.errors import Forbidden, Invalid, Refusal

LARGEST_REQUEST = 64 * 2**20
_PLAIN_PATH = re.compile(r"(/[\w@-][\w.:@-]*)+|/", re.ASCII)


async def read_request(incoming: web.BaseRequest, api: ModelApi) -> tuple[ModelRequest, bytes]:
    """The request, and its body as it came. Raises a Refusal."""
    path = incoming.raw_path.partition("?")[0]
    if not _PLAIN_PATH.fullmatch(path):
        raise Forbidden("nightdesk passes only plain paths to the model")
    if "Upgrade" in incoming.headers:
        raise Refusal("nightdesk passes only plain HTTP to the model", status=426)
    content = await _content(incoming)
    headers = {name.lower(): value for name, value in incoming.headers.items() if value.isascii()}
    request = ModelRequest(
        method=incoming.method,
        path=path,
        query=_only(incoming.query, api.passed_query),
        headers=_only(headers, ("accept", "user-agent", *api.passed_headers)),
        body=await asyncio.to_thread(_parsed, content) if content else {},
    )
    return request, content


async def _content(incoming: web.BaseRequest) -> bytes:
    content = bytearray()
    try:
        async for piece in incoming.content.iter_any():
            content += piece
            if len(content) > LARGEST_REQUEST:
                raise Refusal("the request is too large", status=413)
    except web.RequestPayloadError:
        raise Invalid("the request's body cannot be decoded") from None
    return bytes(content)


def _only(values: Mapping[str, str], patterns: Sequence[str]) -> dict[str, str]:
    return {
        name: value
        for name, value in values.items()
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    }


def _parsed(content: bytes) -> Json:
    try:
        body = json.loads(content.decode(), object_pairs_hook=_object)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise Invalid("the request's body must be a JSON object, with no key given twice")
    return body


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a key that is given twice, another parser may take the other value."""
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError
    return found
