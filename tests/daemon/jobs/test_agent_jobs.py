import asyncio

import pytest

from daemon.base.errors import Refusal


async def test_an_agent_that_stops_reading_fills_neither_inbox_nor_log(bench):
    core = bench.core
    conversation = core.conversations.meet(bench.ref)
    core.agent_jobs.add(conversation, name="ping", every=1, message="Look at the build")
    name = core.jobs.names()[0]

    async def seconds(count):
        for _ in range(count):
            bench.now += 1
            core.jobs.triggers._due(name)
            await core.jobs.runner.idle(name)
        return [run.state for run in reversed(core.jobs.records.history(name, 100))]

    assert await seconds(30) == ["succeeded"] + ["skipped"] * 10
    assert core.inbox.take(conversation.id).count("Look at the build") == 1
    assert (await seconds(1))[-1] == "succeeded"
    await core.jobs.close()


async def test_an_agents_jobs_are_few_slow_and_expire(bench):
    core = bench.core
    conversation = core.conversations.meet(bench.ref)
    made = [core.agent_jobs.add(conversation, name=f"j{n}", every=1, run="ls") for n in range(5)]
    assert {job.every for job in made} == {60}
    with pytest.raises(Refusal, match="may have 5"):
        core.agent_jobs.add(conversation, name="more", every=1, run="ls")
    bench.now += 24 * 3600
    async with asyncio.TaskGroup() as group:
        expiry = group.create_task(core.jobs.expire())
        await asyncio.sleep(0)  # its first pass has no other wait
        expiry.cancel()
    assert core.agent_jobs.of(conversation) == []
    await core.jobs.close()
