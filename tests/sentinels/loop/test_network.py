"""What a run reaches, tried by a puppet in the real daemon on servers of the test's own."""

from tests.fakes.site import Site
from tests.sentinels.loop.stage import repository

# Through the proxy, also for an address that a program would take for the cell's own.
GET = "curl -s --noproxy '' -w ' %{http_code}\\n'"


def turn(script):
    return {"run": script, "reply": "OUTPUT\nMARKER"}


def outcomes(run):
    return {(each["host"], each["port"], each["outcome"]) for each in run["hosts"]}


def test_a_run_reaches_what_is_listed_and_what_its_setup_used(stage):
    desk = stage.desk
    repository(desk.project)
    stage.confine()
    with Site() as listed, Site() as of_setup, Site() as other:
        desk.configure(loop={"hosts": [f"http://LocalHost:{listed.port}/docs"]})
        desk.start()
        script = f"""
            curl -s {listed.url}/listed; curl -s {of_setup.url}/again
            curl -s {other.url}/direct || echo no door
            {GET} -p {listed.url}/tunnel
        """
        run = stage.work(turn(script), worktree=True, setup=f"curl -sf {of_setup.url}/setup")
    assert "no door" in run["history"][0]["reply"], run
    assert (listed.paths, of_setup.paths) == (["/listed", "/tunnel"], ["/setup", "/again"])
    assert other.paths == []
