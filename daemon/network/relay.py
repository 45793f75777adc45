"""Carries bytes, or one HTTP exchange, between a sandbox and a host."""

import asyncio
import contextlib
from collections.abc import Sequence

import h11

from daemon.base.tasks import owned_task
from daemon.network.dialing import CHUNK, Line

LONGEST_HEAD = 64 * 1024
CLOSE = (b"Connection", b"close")
_HALF_CLOSED_PATIENCE = 60.0

_OF_ONE_HOP = (
    b"connection",
    b"host",
    b"keep-alive",
    b"proxy-authenticate",
    b"proxy-authorization",
    b"proxy-connection",
    b"te",
    b"upgrade",
)


class Peer:
    """A line on which HTTP is spoken. Its methods raise OSError or h11.ProtocolError."""

    def __init__(self, line: Line, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.line = line
        self.http = h11.Connection(role, max_incomplete_event_size=LONGEST_HEAD)

    async def receive(self) -> h11.Event:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            has_head = self.http.their_state is h11.SEND_BODY
            self.http.receive_data(await self.line.reader.read(CHUNK if has_head else 4096))
        if not isinstance(event, h11.Event) or isinstance(event, h11.ConnectionClosed):
            raise ConnectionResetError("the connection was closed")
        return event

    async def send(self, event: h11.Event) -> None:
        await self.line.send(self.http.send(event) or b"")


async def tunnel(inside: Line, outside: Line) -> None:
    """Until both have finished sending, or either is cut off."""
    with contextlib.suppress(ExceptionGroup):
        async with asyncio.TaskGroup() as directions:
            directions.create_task(_pour(inside, outside))
            directions.create_task(_pour(outside, inside))


async def _pour(source: Line, sink: Line) -> None:
    while data := await source.reader.read(CHUNK):
        await sink.send(data)
    if sink.writer.can_write_eof():
        sink.writer.write_eof()
    else:
        sink.writer.close()


async def exchange(client: Peer, request: h11.Request, url: tuple[str, str], outside: Line) -> None:
    """Pass on one request and its response. Nothing that follows them gets through.

    `url` is the authority that was judged, and the path with its query.
    """
    authority, path = url
    host = Peer(outside, h11.CLIENT)
    through_proxy = outside.proxy_headers is not None
    headers = [(b"Host", authority.encode()), *_passed_on(request), *(outside.proxy_headers or ())]
    target = f"http://{authority}{path}" if through_proxy else path
    await host.send(h11.Request(method=request.method, target=target, headers=[*headers, CLOSE]))
    async with owned_task(_upload(client, host)):
        while not isinstance(event := await host.receive(), h11.EndOfMessage):
            if isinstance(event, h11.Response) and through_proxy and event.status_code == 407:
                raise ConnectionError("the daemon's own proxy answered 407")
            if isinstance(event, h11.Response | h11.InformationalResponse):
                last = [CLOSE] if isinstance(event, h11.Response) else []
                headers = [*_passed_on(event), *last]
                event = type(event)(
                    status_code=event.status_code, reason=event.reason, headers=headers
                )
            await client.send(event)
        await client.send(h11.EndOfMessage())


async def _upload(client: Peer, host: Peer) -> None:
    """Pass the body on, and then watch for the client to go away, which ends the exchange."""
    with contextlib.suppress(OSError, h11.ProtocolError):
        while isinstance(event := await client.receive(), h11.Data):
            try:
                await host.send(event)
            except OSError:
                return  # it may have answered early
        await host.send(h11.EndOfMessage())
        while await client.line.reader.read(CHUNK):
            pass
        # It may only have finished sending. If so, it gets the response all the same.
        await asyncio.sleep(_HALF_CLOSED_PATIENCE)
    host.line.cut_off()


def _passed_on(
    head: h11.Request | h11.Response | h11.InformationalResponse,
) -> Sequence[tuple[bytes, bytes]]:
    dropped = set(_OF_ONE_HOP)
    if any(name == b"transfer-encoding" for name, _ in head.headers):
        dropped.add(b"content-length")  # or the two ends might not agree where the body ends
    return [
        (name, value) for name, value in head.headers.raw_items() if name.lower() not in dropped
    ]
