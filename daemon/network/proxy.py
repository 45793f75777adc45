"""The doors to other hosts: an HTTP proxy, and the ports of this machine that the owner named."""

import asyncio
import contextlib
import os
import re
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from http import HTTPStatus

import h11

from daemon.base.errors import ConfigError
from daemon.base.log import logger
from daemon.base.tasks import TaskSet, owned_task, wait_at_most
from daemon.execution.doors import Door
from daemon.network.dialing import CHUNK, Line, closing, dial
from daemon.network.model import DEFAULT_PORTS, Host, Refused, read_host
from daemon.network.relay import CLOSE, Peer, exchange, tunnel
from daemon.network.warden import Warden

MOST_CONNECTIONS = 128  # more wait their turn
HEAD_TIMEOUT = 30.0
_LINGER = 2.0
_ABSOLUTE = re.compile(r"(https?)://(?:[^/?#]*@)?([^/?#]*)([^#]*).*", re.I)
_UNREACHABLE = (OSError, EOFError, ConfigError)

log = logger("network")


class Proxy:
    """Serves one sandboxed command. A connection leads to one host, and is judged first."""

    def __init__(self, warden: Warden) -> None:
        self._warden = warden
        self._room = asyncio.Semaphore(MOST_CONNECTIONS)

    def door(self) -> Door:
        return self._door(self._serve_http)

    def door_to(self, wanted: Host) -> Door:
        """Leads to one host and port, whatever is spoken there."""

        async def serve(inside: Line) -> None:
            async with self._line_to(wanted) as outside:
                await tunnel(inside, outside)

        return self._door(serve)

    def _door(self, serve: Callable[[Line], Awaitable[None]]) -> Door:
        @contextlib.asynccontextmanager
        async def door(listener: socket.socket) -> AsyncIterator[None]:
            visits = TaskSet()
            try:
                async with owned_task(self._accept(listener, serve, visits)):
                    yield
            finally:
                await visits.close()

        return door

    async def _accept(
        self, listener: socket.socket, serve: Callable[[Line], Awaitable[None]], visits: TaskSet
    ) -> None:
        while True:
            try:
                visitor, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # such as too many open files
                await asyncio.sleep(1)
                continue
            try:
                await self._room.acquire()
            except asyncio.CancelledError:
                visitor.close()
                raise
            visits.start(_visit(visitor, serve)).add_done_callback(lambda _: self._room.release())
            await asyncio.sleep(0)

    @contextlib.asynccontextmanager
    async def _line_to(self, wanted: Host, scheme: str = "") -> AsyncIterator[Line]:
        async with contextlib.AsyncExitStack() as stack:
            try:
                line = await stack.enter_async_context(dial(wanted, self._warden, scheme))
            except Refused as refusal:
                self._warden.note(wanted, "refused", str(refusal))
                raise
            except _UNREACHABLE as error:
                self._warden.note(wanted, "failed", _cause(error))
                raise
            self._warden.note(wanted, "reached")
            yield line

    async def _serve_http(self, inside: Line) -> None:
        client = Peer(inside, h11.SERVER)
        try:
            async with asyncio.timeout(HEAD_TIMEOUT):
                request = await _read_request(client)
            wanted, scheme, path = _destination(request)
        except (h11.RemoteProtocolError, ValueError) as error:
            cause = error if isinstance(error, ValueError) else "it is not HTTP, or is too long"
            await _turn_away(client, 400, f"This proxy cannot take that request: {cause}.")
            return
        try:
            async with self._line_to(wanted, scheme) as outside:
                if scheme:
                    is_usual = wanted.port == DEFAULT_PORTS[scheme]
                    authority = str(Host(wanted.name) if is_usual else wanted)
                    await exchange(client, request, (authority, path), outside)
                else:
                    # HTTP ends here. h11's own words would have a `Connection: close` in them.
                    client.http.send(h11.Response(status_code=200, headers=[]))
                    await inside.send(b"HTTP/1.1 200 Connection established\r\n\r\n")
                    await outside.send(client.http.trailing_data[0])
                    await tunnel(inside, outside)
        except Refused as refusal:
            await _turn_away(client, 403, str(refusal))
        except (*_UNREACHABLE, h11.ProtocolError) as error:
            await _turn_away(client, 502, f"{wanted} is allowed, but failed: {_cause(error)}.")


async def _visit(visitor: socket.socket, serve: Callable[[Line], Awaitable[None]]) -> None:
    try:
        async with closing(*await asyncio.open_connection(sock=visitor, limit=CHUNK)) as inside:
            await serve(inside)
    except (Refused, *_UNREACHABLE, h11.ProtocolError):
        pass  # it has been noted, or the visitor has left
    except Exception:
        log.exception("a connection from a sandbox failed")


async def _read_request(client: Peer) -> h11.Request:
    first_line = await client.line.reader.readline()
    if first_line.startswith(b"CONNECT "):
        # Many leave out the Host header, which says nothing here, and which only 1.1 demands.
        first_line = first_line.replace(b" HTTP/1.1", b" HTTP/1.0")
    client.http.receive_data(first_line)
    request = await client.receive()
    assert isinstance(request, h11.Request)
    return request


def _destination(request: h11.Request) -> tuple[Host, str, str]:
    """The host, and unless it is to be a tunnel, the scheme and the path. Raises ValueError."""
    target = request.target.decode()
    if request.method == b"CONNECT":
        return read_host(target, DEFAULT_PORTS["https"]), "", ""
    if request.method.upper() == b"TRACE":
        raise ValueError("TRACE is not passed on")  # its echo would hold the next proxy's password
    if not (url := _ABSOLUTE.fullmatch(target)):
        raise ValueError("expected CONNECT, or a whole http:// address")
    scheme, path = url[1].lower(), url[3]
    return read_host(url[2], DEFAULT_PORTS[scheme]), scheme, "/" + path.removeprefix("/")


async def _turn_away(client: Peer, status: int, why: str) -> None:
    if client.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
        return  # a response has begun
    text = f"nightdesk: {why}".encode("ascii", "replace")
    headers = [
        (b"Content-Type", b"text/plain"),
        (b"Content-Length", b"%d" % (len(text) + 1)),
        CLOSE,
    ]
    # Of a refused CONNECT, most programs show the status line at most.
    reason = b"%b (%b)" % (HTTPStatus(status).phrase.encode(), b" ".join(text.split()))
    await client.send(h11.Response(status_code=status, reason=reason, headers=headers))
    await client.line.send(text + b"\n")
    client.line.writer.write_eof()
    await wait_at_most(_discard(client.line), _LINGER)


async def _discard(line: Line) -> None:
    """Closing with an upload unread would reset the connection, and the answer would be lost."""
    while await line.reader.read(CHUNK):
        pass


def _cause(error: Exception) -> str:
    if isinstance(error, socket.gaierror):
        return "its name could not be resolved"
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, ssl.SSLError):
        return f"TLS: {error.reason}"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    if isinstance(error, h11.ProtocolError | EOFError):
        return "its answer was cut short, or made no sense"
    return str(error)
