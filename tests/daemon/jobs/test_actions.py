from daemon.jobs.log import Log
from daemon.jobs.model import Job, Occasion
from daemon.jobs.spec import read_job


async def test_many_changed_paths_all_reach_standard_input(bench):
    spec = read_job("j", {"every": "1h", "run": "xargs -0 -n 500 echo | wc -w", "sandbox": False})
    job = Job("j", "config", spec, schedule=None)
    changed = tuple(f"{'😀' * 50}{number}" for number in range(20_000))
    log = Log(lambda _: None)
    ending = await bench.core.jobs.actions.perform(job, Occasion(changed=changed), log)
    assert (ending.state, log.text().strip()) == ("succeeded", "20000")
