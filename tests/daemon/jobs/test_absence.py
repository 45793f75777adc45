"""What a job keeps while a save of the config lacks it."""

from daemon.jobs.records import Ending
from daemon.jobs.spec import read_job

HOURLY = {"every": "1h", "notify": "Tick", "lateness": "5m"}


async def save(bench, **jobs):
    bench.configure(jobs=jobs)
    await bench.core.jobs.reload()


async def test_a_pause_and_the_counts_outlast_a_save_and_a_restart_without_the_job(bench):
    await save(bench, tick=HOURLY)
    jobs = bench.core.jobs
    run = jobs.records.claim("tick", "notify", "owner", None, [])
    jobs.records.start(run, 1, [])
    jobs.records.end(run, Ending("failed"))
    jobs.set_paused("tick", True, "owner")
    before = jobs.view("tick")
    await save(bench)
    assert jobs.names() == []
    bench.restart()
    bench.now += 60
    await save(bench, tick=HOURLY)
    assert bench.core.jobs.view("tick") == before
    assert (before.paused, before.failures, before.run_count) == (True, 1, 1)


async def test_it_keeps_its_rhythm_and_has_missed_nothing(bench):
    await save(bench, tick=HOURLY)
    jobs = bench.core.jobs
    await save(bench)
    bench.now += 5.5 * 3600
    await save(bench, tick=HOURLY)
    jobs.triggers._due("tick")
    assert jobs.view("tick").next == "2027-01-06T18:00:00.000Z"
    assert jobs.records.history("tick", 5) == []
    await jobs.close()


async def test_a_namesake_starts_anew_and_the_sweep_forgets_the_rest(bench):
    await save(bench, tick=HOURLY, tock=HOURLY)
    jobs = bench.core.jobs
    jobs.set_paused("tick", True, "owner")
    await save(bench)
    assert not jobs.add("tick", "owner", read_job("tick", HOURLY)).paused
    bench.now += bench.core.live.core.logs.retention + 1
    await bench.core.upkeep.sweep_once()
    assert [row["id"] for row in bench.core.store.all("SELECT id FROM jobs")] == ["tick"]
    await jobs.close()
