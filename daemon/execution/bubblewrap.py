"""Turns a command and its walls into a call of bubblewrap."""

import contextlib
import os
import socket
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass

from daemon.base.log import logger
from daemon.base.tasks import owned_task
from daemon.execution.doors import INSIDE, Door, serve_doors
from daemon.execution.process import base_environment, interpreter

_INSIDE_AT = "/run/nightdesk/inside.py"

log = logger("sandbox")


@dataclass(frozen=True)
class Launch:
    """What to start, with `spawn` or `subprocess`."""

    argv: Sequence[str]
    env: Mapping[str, str]
    pass_fds: Sequence[int] = ()


@contextlib.contextmanager
def walled(argv: Sequence[str], env: Mapping[str, str], walls: Sequence[str]) -> Iterator[Launch]:
    """`walls` are bubblewrap's arguments."""
    # The environment goes to bubblewrap in a file: that keeps it off the command line, and a
    # granted PATH or LD_PRELOAD away from the programs that run outside the sandbox.
    settings = [word for name, value in env.items() for word in ("--setenv", name, value)]
    with as_file(b"".join(os.fsencode(word) + b"\0" for word in (*walls, *settings))) as arguments:
        yield Launch(["bwrap", "--args", str(arguments), *argv], base_environment(), [arguments])


@contextlib.asynccontextmanager
async def walled_with_doors(
    argv: Sequence[str], env: Mapping[str, str], walls: Sequence[str], doors: Mapping[int, Door]
) -> AsyncIterator[Launch]:
    """The doors are served until the block is left. The walls must show the daemon's Python."""
    if not doors:
        with walled(argv, env, walls) as launch:
            yield launch
        return
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    ports = ",".join(map(str, doors))
    argv = [interpreter(), "-I", "-S", _INSIDE_AT, str(theirs.fileno()), ports, *argv]
    walls = ["--ro-bind", str(INSIDE), _INSIDE_AT, *walls]
    with ours, theirs, walled(argv, env, walls) as launch:
        async with owned_task(serve_doors(ours, doors)) as serving:
            yield Launch(launch.argv, launch.env, [*launch.pass_fds, theirs.fileno()])
        if not serving.cancelled():
            log.error("a door of a sandbox failed", exc_info=serving.exception())


@contextlib.contextmanager
def as_file(content: bytes) -> Iterator[int]:
    """A descriptor from which `content` can be read."""
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()
