"""Jobs and approvals keep to the wall clock, whatever becomes of it."""

from tests.daemon.conditions import shift_clock
from tests.harness import until


def test_sleep_and_a_clock_that_jumps_either_way(desk):
    shift_clock(desk, 0)
    desk.configure(jobs={"hourly": {"every": "1h", "notify": "tick", "lateness": "2h"}}).start()
    short, long = desk.ask("rm a", timeout="1h"), desk.ask("rm b", timeout="30h")

    def states():
        return [run["state"] for run in reversed(desk.get("/jobs/hourly/runs")["runs"])]

    def cursor():
        """The moment up to which the job has been dealt with."""
        return desk.query("SELECT cursor FROM jobs")[0][0]

    shift_clock(desk, 10 * 3600 + 60)
    until(lambda: states() == ["missed", "succeeded"], 30)
    assert desk.get(f"/approvals/{short['id']}?wait=20")["status"] == "expired"
    after_the_sleep = cursor()
    shift_clock(desk, 9 * 3600 + 3000)
    until(lambda: cursor() < after_the_sleep, 30, "the daemon to notice that the clock went back")
    shift_clock(desk, 10 * 3600 + 60)
    until(lambda: cursor() >= after_the_sleep, 30, "the same hour to come due again")
    assert states() == ["missed", "succeeded"]
    shift_clock(desk, 11 * 3600 + 60)
    until(lambda: states() == ["missed", "succeeded", "succeeded"], 30)
    assert desk.decide(long)["status"] == "allowed"
    assert len([notice for notice in desk.notices() if "missed" in notice["title"]]) == 1
