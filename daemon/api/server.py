"""Listens, identifies the caller, finds the route and turns results and errors into replies.

aiohttp's own router is frozen once it serves, and plug-ins come and go, so routing is done here.
"""

import asyncio
import errno
import ipaddress
import json
import os
import sqlite3
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from aiohttp import web
from pydantic import BaseModel

from daemon.api.auth import Principal, Tokens
from daemon.api.routing import Reply, Request, Route
from daemon.base.errors import Forbidden, NotFound, Refusal, Unreachable
from daemon.base.log import logger
from daemon.base.masking import excerpt
from daemon.config.model import ServerSettings
from daemon.events.kinds import TokenRevoked
from daemon.events.model import Event
from daemon.execution.doors import Door, http_door
from daemon.gate.model import StillWaiting

Authenticator = Callable[[web.BaseRequest], Principal | None]

NOBODY = Principal("nobody")

log = logger("http")


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host == "localhost"


class Server:
    """The one HTTP server, for hooks, the CLI, the page and every plug-in's routes.

    It knows which requests are open, so that it can cut those whose route or token goes away.
    """

    def __init__(self, tokens: Tokens, away: Callable[[], bool]) -> None:
        self._tokens = tokens
        self._away = away
        self._exact: dict[tuple[str, str], Route] = {}
        self._patterns: dict[tuple[str, str], Route] = {}
        self._serving: dict[asyncio.Task[object], tuple[Route, Principal]] = {}
        self._handler = web.Server(self._serve, access_log=None, handler_cancellation=True)
        self._listener: asyncio.Server | None = None
        self._address: ServerSettings | None = None
        self.url = ""
        self.ready = asyncio.Event()
        self.authenticators: list[Authenticator] = []
        self.guards: dict[str, Callable[[Principal], object]] = {}  # by path prefix
        # Explains a path that has no route, where that is better than a 404.
        self.why_absent: Callable[[str], Refusal | None] = lambda _: None

    def add(self, route: Route) -> Callable[[], None]:
        """Returns the function that removes the route and drops its open requests."""
        table = self._patterns if "{" in route.path else self._exact
        key = (route.method, route.path)
        if key in table:
            raise Refusal(f"{route.method} {route.path} is taken")
        table[key] = route

        def remove() -> None:
            del table[key]
            self._drop(lambda serving, _: serving is route)

        return remove

    def routes(self) -> list[Route]:
        return [*self._exact.values(), *self._patterns.values()]

    def on_event(self, event: Event) -> None:
        if event.of(TokenRevoked):
            self._drop(lambda _, principal: principal.name == event.subject)

    def _drop(self, chosen: Callable[[Route, Principal], bool]) -> None:
        for task, (route, principal) in self._serving.items():
            if chosen(route, principal) and task is not asyncio.current_task():
                task.cancel()

    async def listen(self, address: ServerSettings) -> None:
        """Start, or move to another address. Open connections stay."""
        old = self._address
        if address == old:
            return
        if self._listener:
            self._listener.close()
            self._listener = None
            self._address = None
        try:
            self._listener = await asyncio.get_running_loop().create_server(
                self._handler, address.host, address.port, backlog=1024
            )
        except OSError as error:
            if old:
                await self.listen(old)
            raise _cannot_listen(address, error) from None
        self._address = address
        host, port = self._listener.sockets[0].getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    async def close(self) -> None:
        """Waiting hooks lose their connection without an answer, so that they come back."""
        if self._listener:
            self._listener.close()
        self._drop(lambda *_: True)
        self._handler.pre_shutdown()
        await self._handler.shutdown(1)

    def gate_door(self, agent: str, run: str) -> Door:
        """For a confined run. It leads to one agent's hooks, and speaks as that run alone."""

        async def serve(raw: web.BaseRequest) -> web.StreamResponse:
            if (raw.method, raw.path) != ("POST", f"/hooks/{agent}"):
                return _refuse(Forbidden("a confined run may only send its agent's hooks"))
            return await self._answer(raw, Principal("agent", run=run))

        return http_door(serve)

    async def _serve(self, raw: web.BaseRequest) -> web.StreamResponse:
        await self.ready.wait()
        response = await self._answer(raw, None)
        if raw.path.startswith("/hooks/") and response.status != 401:
            # A hook on another machine remembers this for the time when the link is cut.
            response.headers["X-Nightdesk-Away"] = str(int(self._away()))
        return response

    async def _answer(self, raw: web.BaseRequest, known: Principal | None) -> web.StreamResponse:
        try:
            return await self._dispatch(raw, known or self._identify(raw))
        except StillWaiting:
            return _respond({"waiting": True}, 202)
        except web.HTTPException:
            raise
        except Refusal as refusal:
            return _refuse(refusal)
        except sqlite3.OperationalError as error:
            return _refuse(Unreachable(f"the database cannot be used: {error}"))
        except Exception as error:
            if not isinstance(error, ConnectionError):
                log.exception("a request failed", method=raw.method, path=raw.path)
            return _refuse(Refusal("see the daemon's log", code="INTERNAL_ERROR", status=500))

    async def _dispatch(self, raw: web.BaseRequest, principal: Principal) -> web.StreamResponse:
        is_monitor = raw.method == "HEAD" and raw.path == "/healthz"
        route, params = self._find("GET" if is_monitor else raw.method, raw.path)
        if principal is NOBODY and (route is None or route.access != "nobody"):
            raise Refusal("a valid bearer token is needed", code="UNAUTHORIZED", status=401)
        for prefix, check in self.guards.items():
            if raw.path.startswith(prefix):
                check(principal)
        if route is None:
            raise self.why_absent(raw.path) or NotFound(f"there is no {raw.method} {raw.path}")
        if route.access == "owner" and principal.role != "owner":
            raise Forbidden("only the owner may do this")
        task = asyncio.current_task()
        assert task is not None
        self._serving[task] = (route, principal)
        try:
            reply = await route.handler(Request(raw, principal, params, route.max_body))
        finally:
            del self._serving[task]
        return _respond(reply, route.status)

    def _find(self, method: str, path: str) -> tuple[Route | None, dict[str, str]]:
        if route := self._exact.get((method, path)):
            return route, {}
        for route in self._patterns.values():
            if route.method == method and (found := route.pattern.fullmatch(path)):
                return route, found.groupdict()
        return None, {}

    def _identify(self, raw: web.BaseRequest) -> Principal:
        scheme, _, token = raw.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return next(filter(None, (check(raw) for check in self.authenticators)), NOBODY)
        principal = self._tokens.identify(token.strip())
        if principal is None:
            return NOBODY
        if principal.role == "owner" and raw.headers.get("User-Agent") == "nightdesk-cli":
            return replace(principal, by="cli")
        host = principal.host or _host_of(raw, has_named_token=bool(principal.name))
        return replace(principal, host=host) if host != principal.host else principal


def _host_of(raw: web.BaseRequest, *, has_named_token: bool) -> str:
    """The machine that a request comes from; empty for the daemon's own."""
    # Through a tunnel only the hook can tell. For a named token, the owner has said where it is.
    if not has_named_token and (claimed := raw.headers.get("X-Nightdesk-Host")):
        return claimed[:64]
    peer = raw.remote or ""
    if is_loopback(peer):
        return ""
    own_address = raw.get_extra_info("sockname")
    return "" if own_address and peer == own_address[0] else peer


def _cannot_listen(address: ServerSettings, error: OSError) -> Refusal:
    cause: str | None
    if error.errno == errno.EADDRINUSE:
        cause = f"port {address.port} is already in use by another program"
    elif error.errno and error.errno > 0:
        cause = os.strerror(error.errno)
    else:  # the name could not be resolved
        cause = error.strerror
    return Refusal(
        f"cannot listen on {address.host}:{address.port}: {cause}. "
        "Choose another under [server] in config.toml."
    )


def _respond(reply: Reply, status: int) -> web.StreamResponse:
    if isinstance(reply, web.StreamResponse):
        return reply
    text = (
        reply.model_dump_json(by_alias=True) if isinstance(reply, BaseModel) else json.dumps(reply)
    )
    return web.Response(
        body=text.encode(),
        status=status,
        headers={"Content-Type": "application/json", "Cache-Control": "no-store"},
    )


def _refuse(refusal: Refusal) -> web.StreamResponse:
    error = {"code": refusal.code, "message": excerpt(str(refusal), 2000)}
    return _respond({"error": error}, refusal.status)
