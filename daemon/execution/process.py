"""Starts children under a keeper, with an allow-listed environment."""

import asyncio
import contextlib
import errno
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, STDOUT, Process
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from daemon.base.tasks import owned_task
from daemon.execution.arguments import too_long

KEEPER = str(Path(__file__).with_name("keeper.py"))
LONGEST_LINE = 16 * 2**20
TAIL = 8192
LAST_WORDS = 10.0  # seconds for an ended child to exit, well over what the keeper gives it

_PASSED = ("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TZ")


def base_environment() -> dict[str, str]:
    """What any child may know of the daemon's environment: no key, token or socket is in it."""
    return {k: v for k, v in os.environ.items() if k in _PASSED or k.startswith("LC_")}


def interpreter() -> str:
    """The Python behind the virtual environment, which stays when that is rebuilt or moved."""
    return getattr(sys, "_base_executable", sys.executable)


@contextlib.asynccontextmanager
async def spawn(
    argv: Sequence[str],
    *,
    cwd: str,
    env: Mapping[str, str],
    stdin: int = DEVNULL,
    stderr: int = PIPE,
    pass_fds: Sequence[int] = (),
) -> AsyncIterator[Process]:
    """A child whose whole tree is gone when the block is left, or when the daemon dies.

    A program that cannot be started exits 127 and names the cause on standard error.
    """
    if cause := too_long(argv, env):
        raise OSError(errno.E2BIG, cause)
    # The keeper ends the child's tree when our end of this pipe closes, for whatever reason.
    theirs, ours = os.pipe()
    try:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", KEEPER, str(theirs), *argv),
            cwd=cwd,
            env=dict(env),
            stdin=stdin,
            stdout=PIPE,
            stderr=stderr,
            pass_fds=(theirs, *pass_fds),
            start_new_session=True,
            limit=LONGEST_LINE if stderr != STDOUT else 2**16,
        )
    except BaseException:
        os.close(ours)
        raise
    finally:
        os.close(theirs)
    try:
        yield process
    finally:
        os.close(ours)
        if process.stdin:
            process.stdin.close()
        await _reap(process, may_have_reader=stderr != STDOUT)


async def _reap(process: Process, *, may_have_reader: bool) -> None:
    if may_have_reader:
        # A task of the caller's may still be reading. A second reader would take its last lines,
        # and can lose the stream's one wake-up and wait for ever.
        async with owned_task(process.wait()) as exiting:
            # Not `wait_for`, which in Python 3.11 drops a cancellation that comes with the result.
            await asyncio.wait([exiting], timeout=LAST_WORDS)
            if exiting.done():
                return
    # asyncio reports an exit only once the pipes are read to their end.
    await asyncio.gather(_drain(process.stdout), _drain(process.stderr))
    await process.wait()


async def _drain(stream: asyncio.StreamReader | None) -> None:
    with contextlib.suppress(RuntimeError):  # another task is still reading it
        while stream and await stream.read(2**16):
            pass


class Tail:
    """The last bytes of a program's output."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._kept = b""  # one byte more than `size` shows that some were dropped

    def add(self, chunk: bytes) -> None:
        self._kept = (self._kept + chunk)[-self._size - 1 :]

    def text(self) -> str:
        kept = self._kept
        if len(kept) > self._size:
            # The first word may be half a secret, which masking would not recognise.
            words = kept.split(maxsplit=1)
            kept = words[-1] if words else b""
        return kept.decode(errors="replace")


@dataclass(frozen=True)
class Finished:
    status: int | None  # None: it ran out of time
    output: str  # the end of standard output and standard error


async def run_to_end(
    argv: Sequence[str],
    *,
    cwd: str,
    env: Mapping[str, str],
    timeout: float,
    on_output: Callable[[bytes], object] | None = None,
    stdin: int = DEVNULL,
    pass_fds: Sequence[int] = (),
) -> Finished:
    tail = Tail(TAIL)
    status = None
    async with spawn(
        argv, cwd=cwd, env=env, stdin=stdin, stderr=STDOUT, pass_fds=pass_fds
    ) as child:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while child.stdout and (chunk := await child.stdout.read(2**16)):
                    tail.add(chunk)
                    if on_output:
                        on_output(chunk)
                status = await child.wait()
    return Finished(status, tail.text())
