"""Reading an agent's program while it runs, and after it is ended."""

import asyncio
import os

import pytest

from daemon.agents.headless.process import masked_tail, start_process
from daemon.execution.process import Tail


def shell(script, **options):
    return start_process(["sh", "-c", script], cwd="/", env={"PATH": os.environ["PATH"]}, **options)


async def test_only_the_objects_that_are_wanted_become_rows():
    script = """echo A banner; echo '[1]'; echo '{"noise": 1}'; echo '{"a": 1}'; exit 3"""
    async with shell(script, ignored=b'"noise"') as process:
        assert [row async for row in process.rows()] == [{"a": 1}]
        assert await process.next_row() is None
        assert await process.wait() == 3


async def test_what_it_prints_while_it_is_being_ended_is_kept():
    script = """trap 'echo {\\"last\\": 1}; exit' TERM; echo '{"first": 1}'; sleep 600 & wait"""
    async with shell(script) as process:
        assert await process.next_row() == {"first": 1}
    assert list(process.unread_rows()) == [{"last": 1}]


async def test_much_error_output_holds_nothing_up_and_its_end_is_masked():
    script = "yes noise | head -n 50000 >&2; echo API_TOKEN=plum7tree9otter is wrong >&2"
    async with shell(script) as process:
        await process.wait()
    said = masked_tail(process.error_output, 15)
    assert said.endswith("is wrong") and "otter" not in said


@pytest.mark.parametrize("steps", range(6))
async def test_a_cancellation_that_meets_its_exit_is_not_lost(steps):
    exited = asyncio.Event()

    async def work():
        async with shell("true") as process:
            await process.wait()
            exited.set()
        await asyncio.sleep(5)

    task = asyncio.create_task(work())
    await exited.wait()
    for _ in range(steps):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


def test_a_tail_drops_the_word_that_it_cuts():
    tail = Tail(10)
    tail.add(b"half-a-secret")
    tail.add(b" whole")
    assert tail.text() == "whole"


def test_a_tail_of_nothing_but_blanks_is_empty():
    tail = Tail(10)
    tail.add(b" " * 20)
    assert tail.text() == ""
