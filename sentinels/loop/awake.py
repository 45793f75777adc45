"""Holds off idle sleep, where the system has a way."""

import contextlib
import os
import shutil
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator

from daemon.execution.process import base_environment, spawn


def _inhibitor() -> list[str]:
    if shutil.which("caffeinate"):
        return ["caffeinate", "-i"]
    if os.path.isdir("/run/systemd/system"):
        return ["systemd-inhibit", "--what=idle", "--who=nightdesk", "--why=A loop is running"]
    return []


@contextlib.asynccontextmanager
async def awake(wanted: bool) -> AsyncIterator[None]:
    """A system that refuses may sleep as before, and the run goes on when it wakes."""
    async with contextlib.AsyncExitStack() as stack:
        if wanted and (program := _inhibitor()):
            # The inhibitor holds for as long as `cat` waits on its input, which is this block.
            holder = spawn([*program, "cat"], cwd="/", env=base_environment(), stdin=PIPE)
            await stack.enter_async_context(holder)
        yield
