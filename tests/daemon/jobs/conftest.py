import pytest

from tests.harness import Desk, until

NEVER = "0 0 29 2 *"


class Jobs:
    """A desk's jobs, as a test defines, fires and inspects them. They run with no sandbox."""

    def __init__(self, desk):
        self.desk = desk
        desk.configure(jobs={"sandbox": False})

    def define(self, name, **keys):
        """In the config."""
        self.desk.configure(jobs={name: self._table(keys)})

    def add(self, name, **keys):
        """To a running daemon."""
        self.desk.post("/jobs", {"name": name, **self._table(keys)})

    def _table(self, keys):
        has_trigger = keys.keys() & {"cron", "every", "at", "watch"}
        return {"cwd": str(self.desk.project), **({} if has_trigger else {"cron": NEVER}), **keys}

    def fire(self, name):
        return self.desk.post(f"/jobs/{name}/run")["id"]

    def finish(self, run):
        until(lambda: self.desk.get(f"/job-runs/{run}")["ended"], 90, "the run to end")
        return self.desk.get(f"/job-runs/{run}") | self.desk.get(f"/job-runs/{run}/log")

    def run(self, name):
        return self.finish(self.fire(name))

    def states(self, name):
        return [run["state"] for run in reversed(self.desk.get(f"/jobs/{name}/runs")["runs"])]

    def lines(self, file):
        path = self.desk.project / file
        return path.read_text().splitlines() if path.exists() else []


@pytest.fixture
def jobs(desk):
    return Jobs(desk)


@pytest.fixture(scope="module")
def shared_jobs(tmp_path_factory):
    """One running daemon, for tests that add jobs and files under names of their own."""
    jobs = Jobs(Desk(tmp_path_factory.mktemp("desk")))
    jobs.desk.start()
    yield jobs
    jobs.desk.stop()
