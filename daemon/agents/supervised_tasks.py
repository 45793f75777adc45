"""Owners for tasks whose clean-up a stop must not cut in half.

A TaskGroup will not do for these. If its parent is cancelled while a child is already cleaning
up, it cancels the child a second time, and an agent's last usage would then go unrecorded.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


@contextlib.asynccontextmanager
async def owned_task(work: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
    """Run `work` beside the block. Once the block is left, the task is done or cancelled."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        await cancel_and_wait(task)


async def cancel_and_wait(task: asyncio.Task[object]) -> None:
    task.cancel()
    await _outlast(task)


async def finish_in_thread(work: Callable[..., object], *arguments: object) -> None:
    """Run blocking work in a thread. A cancellation takes effect only once it is over."""
    task = asyncio.create_task(asyncio.to_thread(work, *arguments))
    await _outlast(task)
    task.result()


async def _outlast(task: asyncio.Task[object]) -> None:
    """Wait for a task to end. A cancellation that comes meanwhile is raised afterwards."""
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise
