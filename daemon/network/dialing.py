"""Connects to a host that has been judged: directly, or through the daemon's own proxy."""

import asyncio
import base64
import contextlib
import functools
import re
import socket
import ssl
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

import aiohappyeyeballs

from daemon.base.proxies import proxy_for
from daemon.network.access import admit
from daemon.network.addresses import Address
from daemon.network.model import DEFAULT_PORTS, Host
from daemon.network.warden import Warden

CHUNK = 256 * 1024
CONNECT_TIMEOUT = 30.0
_SOCKS_PORT = 1080


@dataclass(frozen=True)
class Line:
    """An open connection."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    # Set if an HTTP proxy is at the other end, in place of the host: what to tell it of ourselves.
    proxy_headers: Sequence[tuple[bytes, bytes]] | None = None

    async def send(self, data: bytes) -> None:
        self.writer.write(data)
        await self.writer.drain()

    def cut_off(self) -> None:
        with contextlib.suppress(AttributeError):  # asyncio's answer, if it has finished closing
            self.writer.transport.abort()


@contextlib.asynccontextmanager
async def closing(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> AsyncIterator[Line]:
    """What was written is delivered, unless the block fails or is cancelled."""
    line = Line(reader, writer)
    try:
        yield line
        writer.close()
        await writer.wait_closed()
    except BaseException:
        line.cut_off()
        raise


@contextlib.asynccontextmanager
async def dial(wanted: Host, warden: Warden, scheme: str = "") -> AsyncIterator[Line]:
    """A line to `wanted`: bare, or for one request by `scheme`.

    Raises Refused, OSError, EOFError, or ConfigError if the daemon's proxy is set wrongly.
    """
    is_loopback = any(address.is_loopback for address in wanted.addresses)
    url = None if is_loopback else proxy_for(f"{scheme or 'https'}://{wanted}")
    addresses = await admit(wanted, warden, by_name=bool(url))
    if any(address.is_loopback for address in addresses):
        url = None  # to a proxy, that would be another machine
    async with contextlib.AsyncExitStack() as stack:
        async with asyncio.timeout(CONNECT_TIMEOUT):
            proxy = urlsplit(url) if url else None
            streams = await (_to_proxy(proxy) if proxy else _direct(addresses, wanted.port or 0))
            line = await stack.enter_async_context(closing(*streams))
            if proxy and proxy.scheme.startswith("socks"):
                await _socks_tunnel(line, proxy, wanted)
            elif proxy and scheme == "http":
                line = Line(*streams, proxy_headers=_credentials(proxy))
            elif proxy:
                await _http_tunnel(line, proxy, wanted)
            if scheme == "https":
                trusted = await asyncio.to_thread(_certificates)
                await line.writer.start_tls(trusted, server_hostname=wanted.name)
        yield line


async def _direct(
    addresses: Sequence[Address], port: int
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    families = {4: socket.AF_INET, 6: socket.AF_INET6}
    candidates = [
        (
            families[address.version],
            socket.SOCK_STREAM,
            socket.IPPROTO_TCP,
            "",
            (str(address), port),
        )
        for address in addresses
    ]
    connected = await aiohappyeyeballs.start_connection(candidates, happy_eyeballs_delay=0.25)
    return await asyncio.open_connection(sock=connected, limit=CHUNK)


async def _to_proxy(proxy: SplitResult) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    port = proxy.port or DEFAULT_PORTS.get(proxy.scheme, _SOCKS_PORT)
    trusted = await asyncio.to_thread(_certificates) if proxy.scheme == "https" else None
    return await asyncio.open_connection(proxy.hostname, port, ssl=trusted, limit=CHUNK)


@functools.cache
def _certificates() -> ssl.SSLContext:
    return ssl.create_default_context()


def _login(proxy: SplitResult) -> tuple[bytes, bytes]:
    return unquote_to_bytes(proxy.username or ""), unquote_to_bytes(proxy.password or "")


def _credentials(proxy: SplitResult) -> list[tuple[bytes, bytes]]:
    if not any(login := _login(proxy)):
        return []
    return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(b":".join(login)))]


async def _http_tunnel(line: Line, proxy: SplitResult, wanted: Host) -> None:
    target = str(wanted).encode()
    headers = b"".join(b"%b: %b\r\n" % pair for pair in [(b"Host", target), *_credentials(proxy)])
    await line.send(b"CONNECT %b HTTP/1.1\r\n%b\r\n" % (target, headers))
    try:
        status = re.match(rb"HTTP/1\.\d (\d{3})", await line.reader.readuntil(b"\r\n\r\n"))
    except asyncio.LimitOverrunError:
        status = None
    if not (status and status[1].startswith(b"2")):
        answer = status[1].decode() if status else "something that is not HTTP"
        raise ConnectionError(f"the daemon's own proxy answered {answer}")


async def _socks_tunnel(line: Line, proxy: SplitResult, wanted: Host) -> None:
    """RFC 1928, with the login of RFC 1929."""

    def counted(text: bytes) -> bytes:
        return bytes([len(text[:255])]) + text[:255]

    async def expect(reply: bytes, what: str) -> None:
        if (await line.reader.readexactly(2))[1:] != reply:
            raise ConnectionError(f"the daemon's own proxy did not accept {what}")

    login = _login(proxy)
    method = b"\2" if any(login) else b"\0"
    await line.send(b"\5\1" + method)
    await expect(method, "its way of logging in")
    if any(login):
        await line.send(b"\1" + b"".join(map(counted, login)))
        await expect(b"\0", "its login")
    target = b"\3" + counted(wanted.name.encode())
    for address in wanted.addresses:
        target = (b"\1" if address.version == 4 else b"\4") + address.packed
    await line.send(b"\5\1\0" + target + (wanted.port or 0).to_bytes(2))
    await expect(b"\0", "the connection")
    _, kind = await line.reader.readexactly(2)
    length = {1: 4, 4: 16}.get(kind) or (await line.reader.readexactly(1))[0]
    await line.reader.readexactly(length + 2)
