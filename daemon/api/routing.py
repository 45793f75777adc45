"""Routes and requests, as handlers see them."""

import codecs
import json
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar
from urllib.parse import unquote

from aiohttp import web
from pydantic import BaseModel, ValidationError

from daemon.api.auth import Principal
from daemon.base.errors import Invalid
from daemon.config.fields import describe
from daemon.gate.model import HookConnection
from daemon.hook_client import pid_space

MAX_BODY = 256 * 1024
MAX_HOOK_BODY = 16 * 2**20

_PID_SPACE = pid_space()
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


B = TypeVar("B", bound=BaseModel)
Reply = BaseModel | Mapping[str, Any] | web.StreamResponse
Handler = Callable[["Request"], Awaitable[Reply]]


@dataclass(frozen=True)
class Route:
    """A method and path, who may call it, and its handler. Give the rest by keyword."""

    method: str
    path: str  # "{name}" matches one segment
    handler: Handler
    access: Literal["nobody", "agent", "owner"] = "owner"
    summary: str = ""
    body: type[BaseModel] | None = None  # this and the next two feed the OpenAPI document
    reply: type[BaseModel] | None = None
    query: tuple[str, ...] = ()
    status: int = 200
    max_body: int = MAX_BODY

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Matches the path, with a named group for each "{name}"."""
        escaped_placeholder = r"\\\{(\w+)\\\}"
        return re.compile(re.sub(escaped_placeholder, r"(?P<\1>[^/]+)", re.escape(self.path)))


def parse_object(content: bytes, *, as_it_is: bool = False) -> dict[str, Any]:
    try:
        value = json.loads(content.decode("utf-8-sig", "replace") or "{}")
        if not as_it_is and _SURROGATE.search(content):
            # Half a surrogate pair cannot be stored. Refusing it would let a call go unjudged.
            whole = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
            value = json.loads(whole.decode("utf-16", "replace"))
    except (ValueError, RecursionError) as error:
        raise Invalid(f"the body is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise Invalid("the body must be a JSON object")
    return value


@dataclass
class Request:
    """One request from a known caller. `params` are the segments that its route has named."""

    raw: web.BaseRequest
    principal: Principal
    params: Mapping[str, str] = field(default_factory=dict)
    max_body: int = MAX_BODY

    async def read(self) -> bytes:
        """The body. It can be read once."""
        too_large = Invalid(f"the body is larger than the limit of {self.max_body // 1024} KB")
        if (self.raw.content_length or 0) > self.max_body:
            raise too_large
        content = bytearray()
        while chunk := await self.raw.content.readany():
            content += chunk
            if len(content) > self.max_body:
                raise too_large
        return bytes(content)

    async def json(self) -> dict[str, Any]:
        """The body as a JSON object. An empty body is an empty object."""
        return parse_object(await self.read())

    async def body(self, model: type[B], *, names_files: bool = False) -> B:
        """The body, checked strictly: "true" is not a boolean and "1" is not a number.

        With `names_files` its strings may hold lone surrogates, for bytes that are not UTF-8.
        """
        try:
            content = (await self.read()).removeprefix(codecs.BOM_UTF8)
            if names_files:
                return model.model_validate(parse_object(content, as_it_is=True), strict=True)
            return model.model_validate_json(content or b"{}", strict=True)
        except ValidationError as error:
            problems = "; ".join(describe(model, problem) for problem in error.errors())
            raise Invalid(problems.replace("a table of keys and values", "a JSON object")) from None

    def switch(self, name: str) -> bool:
        """A query parameter that is off unless it is given."""
        return self.raw.query.get(name, "0") not in ("0", "false")

    def number(self, name: str, default: float, most: float) -> float:
        """A query parameter from 0 up, cut down to `most`."""
        text = self.raw.query.get(name)
        if text is not None and not re.fullmatch(r"[0-9]+(\.[0-9]*)?", text):
            raise Invalid(f"{name} must be a number that is not negative")
        return min(default if text is None else float(text), most)

    def hook_env(self, name: str) -> str:
        """A variable of the agent's environment that the hook command was told to pass on."""
        return self.raw.headers.get(f"X-Nightdesk-Env-{name.replace('_', '-')}", "")

    @property
    def hook_options(self) -> set[str]:
        """The names of the options on the hook's command line. Empty for a plain HTTP hook."""
        return set(filter(None, self.raw.headers.get("X-Nightdesk-Options", "").split(",")))

    @property
    def hook_parent(self) -> int | None:
        """The process that started the hook client, if that ran on this machine."""
        text = self.raw.headers.get("X-Nightdesk-Pid", "")
        return int(text) if text.isdecimal() and self.shares_pids else None

    @property
    def shares_pids(self) -> bool:
        """False for a hook on another machine, or in a cell or a container with ids of its own."""
        is_here = self.raw.headers.get("X-Nightdesk-Pid-Space", _PID_SPACE) == _PID_SPACE
        return is_here and not (self.principal.host or self.principal.run)

    @property
    def run(self) -> str:
        """The run whose own gate hook this is; empty for any other hook."""
        if self.principal.run or "gate" not in self.hook_options:
            return self.principal.run
        # The gate governs no run named "unknown", so it refuses the calls of one that lost its id.
        return self.hook_env("NIGHTDESK_RUN") or "unknown"

    @property
    def connection(self) -> HookConnection:
        """What the hook client says of how it waits."""
        headers = self.raw.headers
        left = headers.get("X-Nightdesk-Left", "")
        return HookConnection(
            request=headers.get("X-Nightdesk-Request", ""),
            polling="X-Nightdesk-Poll" in headers,
            left=float(left) if left.isdecimal() else None,
            asker=self.principal.name,
            home="" if self.principal.run else unquote(headers.get("X-Nightdesk-Home", "")),
        )
