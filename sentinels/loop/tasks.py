"""Waits that a stop must not cut in half."""

import asyncio
from collections.abc import Callable


async def outlast(task: asyncio.Task[object]) -> None:
    """Wait for a task's clean-up, and let no cancellation that comes meanwhile cut that short."""
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise


async def to_the_end(work: Callable[..., object], *arguments: object) -> None:
    """Run blocking work in a thread. A cancellation takes effect only once it is over."""
    task = asyncio.create_task(asyncio.to_thread(work, *arguments))
    await outlast(task)
    task.result()
