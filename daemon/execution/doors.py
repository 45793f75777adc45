"""The ways into and out of a sandbox that has a network of its own."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web

from daemon.execution.mounts import Overlay

# Above the ports that Linux hands out, and far from those that development servers take.
PROXY_PORT = 61701
GATE_PORT = 61702
MODEL_PORT = 61703
INSIDE = Path(__file__).with_name("inside.py")

# Serves a listening socket that lies on a sandbox's loopback, for the length of a block. Any
# program in the sandbox can connect to it.
Door = Callable[[socket.socket], AbstractAsyncContextManager[object]]


@dataclass(frozen=True, kw_only=True)
class Opening:
    """What one sandboxed command gets beyond its walls. Several are joined with `|`."""

    doors: Mapping[int, Door] = field(default_factory=dict)  # by their port at 127.0.0.1
    env: Mapping[str, str] = field(default_factory=dict)
    overlays: Sequence[Overlay] = ()

    def __or__(self, other: "Opening") -> "Opening":
        return Opening(
            doors={**self.doors, **other.doors},
            env={**self.env, **other.env},
            overlays=(*self.overlays, *other.overlays),
        )


CLOSED = Opening()


def http_door(handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]) -> Door:
    """A door at which `handle` answers. It is cancelled when its caller goes away."""

    @contextlib.asynccontextmanager
    async def door(listener: socket.socket) -> AsyncIterator[None]:
        handler = web.Server(handle, access_log=None, handler_cancellation=True)
        server = await asyncio.get_running_loop().create_server(handler, sock=listener)
        try:
            yield
        finally:
            server.close()
            handler.pre_shutdown()
            await handler.shutdown(0.1)

    return door


async def serve_doors(link: socket.socket, doors: Mapping[int, Door]) -> None:
    """Take the listeners that inside.py sends, and serve them until cancelled."""
    async with contextlib.AsyncExitStack() as serving:
        for _ in doors:
            await _readable(link)
            port, descriptors, *_ = socket.recv_fds(link, 16, 1)
            listener = serving.enter_context(socket.socket(fileno=descriptors[0]))
            listener.set_inheritable(False)
            listener.setblocking(False)
            await serving.enter_async_context(doors[int(port)](listener))
        await asyncio.Event().wait()


async def _readable(link: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    ready = asyncio.Event()
    loop.add_reader(link, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(link)
