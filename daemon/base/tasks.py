"""Owners for tasks that a TaskGroup cannot own.

A TaskGroup's tasks all live within one block, and it cancels a child a second time if its parent
is cancelled while that child is cleaning up. An agent's last usage would then go unrecorded.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class TaskSet:
    """Owns tasks that start and end at any time in their owner's life. The owner calls `close`."""

    def __init__(self) -> None:
        self._unfinished: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._unfinished.add(task)
        task.add_done_callback(self._unfinished.discard)
        return task

    async def wait(self, patience: float | None = None) -> bool:
        """Wait for the tasks to end by themselves. False if one outlasts the patience."""
        if not self._unfinished:
            return True
        _, still_running = await asyncio.wait(self._unfinished, timeout=patience)
        return not still_running

    async def close(self, patience: float | None = None) -> bool:
        """Cancel the tasks, and wait for them."""
        for task in self._unfinished:
            task.cancel()
        return await self.wait(patience)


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


async def despite_cancellation(work: Coroutine[Any, Any, T]) -> T:
    """Finish the work first, and only then let a cancellation rise.

    `asyncio.shield` would let it rise at once, and leave the work behind with no owner.
    """
    task = asyncio.create_task(work)
    await _outlast(task)
    return task.result()


async def wait_at_most(news: Awaitable[object], seconds: float) -> None:
    """On Python 3.11, `asyncio.wait_for` loses a cancellation that comes together with the news."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await news
    await asyncio.sleep(0)  # or a loop whose news is always there would let nothing else run


async def _outlast(task: asyncio.Task[object]) -> None:
    """Wait for a task to end. A cancellation that comes meanwhile is raised afterwards."""
    cancellation: asyncio.CancelledError | None = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation
