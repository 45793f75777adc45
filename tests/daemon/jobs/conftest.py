import pytest

from tests.harness import until

NEVER = "0 0 29 2 *"


class Jobs:
    def __init__(self, desk):
        self.desk = desk
        desk.configure(jobs={"sandbox": False})

    def define(self, name, **keys):
        timed = keys.keys() & {"cron", "every", "at", "watch"}
        table = {"cwd": str(self.desk.project), **({} if timed else {"cron": NEVER}), **keys}
        self.desk.configure(jobs={name: table})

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
