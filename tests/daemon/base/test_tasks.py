import asyncio

import pytest

from daemon.base.tasks import TaskSet, despite_cancellation, owned_task, wait_at_most


async def test_a_cancellation_that_comes_with_the_news_is_not_lost():
    news = asyncio.Event()
    waiting = asyncio.create_task(wait_at_most(news.wait(), 60))
    await asyncio.sleep(0)
    news.set()
    waiting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await waiting


async def test_a_wait_ends_quietly_when_its_time_is_up():
    assert await wait_at_most(asyncio.Event().wait(), 0) is None


async def test_work_is_finished_however_often_its_caller_is_cancelled():
    may_finish, finished = asyncio.Event(), []

    async def work():
        await may_finish.wait()
        finished.append(True)

    caller = asyncio.create_task(despite_cancellation(work()))
    for _ in range(3):
        await asyncio.sleep(0)
        caller.cancel()
    may_finish.set()
    with pytest.raises(asyncio.CancelledError):
        await caller
    assert finished == [True]


async def test_an_owned_task_ends_with_its_block():
    async with owned_task(asyncio.Event().wait()) as task:
        await asyncio.sleep(0)
    assert task.cancelled()


async def test_closing_a_set_ends_its_tasks():
    tasks = TaskSet()
    endless = tasks.start(asyncio.Event().wait())
    assert not await tasks.wait(patience=0)
    assert await tasks.close()
    assert endless.cancelled()
