"""A goal job's run stays with its task, whatever happens to the daemon or to the loop."""

import contextlib
import sqlite3
from dataclasses import replace
from unittest.mock import Mock

import pytest

from daemon.base.backlog import WEAKENED
from daemon.plugin import Button
from sentinels.loop import job_results
from sentinels.loop.model import Ending, Order, Run, RunWarning
from tests.harness import until
from tests.sentinels.loop.stage import repository
from tests.sentinels.loop.test_jobs import job, latest, told

pytestmark = pytest.mark.needs("bwrap", "git")

HANG = {"run": "sleep 200"}
DONE = {"reply": "MARKER"}


def submit(desk, name):
    """The ids of the job's run and of its task."""
    run = desk.post(f"/jobs/{name}/run")["id"]
    return run, desk.wait_event("run.submitted", subject=run)["detail"]["ticket"]


def state(desk, run):
    return desk.get(f"/job-runs/{run}")["state"]


def endings(desk):
    sql = "SELECT job, state FROM runs WHERE ended IS NOT NULL ORDER BY job"
    return desk.query(sql)


def hear(stage, turns):
    until(lambda: len(stage.heard()) == turns, 60, f"turn {turns}")


def test_three_goals_outlast_a_stop_and_two_kills_and_each_is_reported_once(desk, stage):
    repository(desk.project)
    jobs = {name: job(desk, goal=f"Write {name}", worktree=True) for name in "abc"}
    desk.configure(jobs={**jobs, "max_concurrent": 1, "script": job(desk, run="true")}).start()
    work = {"run": "date > new", "tokens": [2], "reply": "REPORT: All is written.\nMARKER"}
    stage.script(HANG, HANG, HANG, work)
    runs = {name: submit(desk, name) for name in jobs}
    hear(stage, 1)
    desk.post("/jobs/script/run")
    assert latest(desk, "script")["state"] == "succeeded"
    for turns, go_down in enumerate((desk.stop, desk.kill, desk.kill), 1):
        hear(stage, turns)
        assert [state(desk, run) for run, _ in runs.values()] == ["running", "queued", "queued"]
        go_down()
        desk.start()
    for name, (run, task) in runs.items():
        assert (latest(desk, name)["id"], state(desk, run)) == (run, "succeeded")
        log = desk.get(f"/job-runs/{run}/log")["text"]
        assert "1 turn, $2.00" in log and "All is written." in log
        (notice,) = told(desk, task)
        assert notice["title"] == f"Job {name} reports" and "All is written." in str(notice)
    assert len(stage.heard()) == 6 and len(desk.notices()) == 3
    assert len(desk.get("/loop/runs")["runs"]) == 3

    # As a kill leaves it that comes after the task's end, and before that of the job's run.
    desk.kill()
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as db, db:
        db.execute("UPDATE runs SET state = 'running', ended = NULL WHERE job = 'a'")
    desk.start()
    assert latest(desk, "a")["state"] == "succeeded"
    assert len(stage.heard()) == 6 and len(desk.notices()) == 3


def test_goals_outlast_a_restart_of_the_loop_and_an_edit_of_the_config(desk, stage):
    desk.configure(jobs={name: job(desk, goal="Tidy up") for name in "ab"}).start()
    stage.script(HANG, HANG, DONE)
    runs = [submit(desk, name)[0] for name in "ab"]
    hear(stage, 1)
    desk.reconfigure(loop={"max_turns": 0})
    desk.wait_event("plugin.failed", subject="loop")
    desk.reconfigure(loop={"max_turns": 3})
    hear(stage, 2)
    desk.stop()
    del desk.settings["jobs"]["b"]
    desk.configure().start()
    until(lambda: [state(desk, run) for run in runs] == ["succeeded"] * 2, 60)
    assert len(stage.heard()) == 4 and not told(desk, "Job ") and not told(desk, "ended")


def test_the_time_out_counts_from_the_first_work_and_holds_after_a_restart(desk, stage):
    desk.configure(jobs={"slow": job(desk, goal="Dawdle", timeout="1h")}).start()
    ahead = stage.start(HANG)
    hear(stage, 1)
    run, task = submit(desk, "slow")
    assert desk.get(f"/job-runs/{run}")["started"] is None
    desk.cli("loop", "stop", ahead)
    hear(stage, 2)
    assert desk.get(f"/job-runs/{run}")["started"] == stage.run(task)["started"]
    desk.stop()
    earlier = "json_set(CAST(state AS TEXT), '$.started', 1000)"
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as db, db:
        db.execute(f"UPDATE loop_runs SET state = {earlier} WHERE id = ?", (task,))
    desk.start()
    assert latest(desk, "slow")["state"] == "timed-out"
    assert stage.run(task)["stopReason"] == "cancelled"
    assert len(told(desk, "Job slow")) == 1 and not told(desk, task + " ·")


def test_each_way_to_stop_a_goal_ends_both_its_task_and_its_jobs_run(desk, stage):
    desk.configure(jobs={name: job(desk, goal="Tidy up", retries=1) for name in "ab"}).start()
    desk.post("/jobs", {"name": "added", **job(desk, goal="Tidy up")})
    stage.script(HANG)

    def are_cancelled(*pairs):
        for run, task in pairs:
            assert stage.wait(task)["stopReason"] == "cancelled"
            until(lambda run=run: state(desk, run) == "cancelled")

    first, second, added = (submit(desk, name) for name in ("a", "b", "added"))
    hear(stage, 1)
    desk.cli("jobs", "remove", "added")
    desk.cli("loop", "stop", second[1])
    are_cancelled(second, added)

    second = submit(desk, "b")
    desk.cli("stop", "all")
    are_cancelled(first, second)

    first, second = submit(desk, "a"), submit(desk, "b")
    hear(stage, 2)
    desk.cli("flag", "loop", "off")
    until(lambda: len(endings(desk)) == 6)
    desk.cli("flag", "loop", "on")
    until(lambda: desk.http("GET", "/loop/runs")[0] == 200)
    are_cancelled(first, second)
    assert len(stage.heard()) == 2 and not told(desk, "Job ")


def test_a_start_with_the_loop_off_gives_the_goals_up_for_good(desk, stage):
    desk.configure(jobs={name: job(desk, goal="Tidy up") for name in "ab"}).start()
    stage.script(HANG)
    tasks = [submit(desk, name)[1] for name in "ab"]
    hear(stage, 1)
    desk.kill()
    desk.configure(flags={"loop": "off"}).start()
    until(lambda: endings(desk) == [("a", "cancelled"), ("b", "cancelled")])
    desk.reconfigure(flags={"loop": "on"})
    until(lambda: desk.http("GET", "/loop/runs")[0] == 200)
    assert [stage.wait(task)["stopReason"] for task in tasks] == ["cancelled"] * 2
    assert len(stage.heard()) == 1


def test_a_goal_that_passed_by_weakening_tests_fails_its_job_and_offers_the_review():
    order = Order(goal="Mend", agent="puppet", profile="edit", cwd="/shop", max_turns=1, job="a")
    warning = RunWarning(kind=WEAKENED, paths=("test_a.py",), text="It skips test_total.")
    run = Run(id="r1", order=order, project="/shop", workdir="/shop", marker="M", started=1)
    run = replace(run, status="ended", ending=Ending("done"), branch="nightdesk/r1")
    loop = Mock(**{"records.turns.return_value": [], "journal.cost.return_value": 0})
    result = job_results.of_run(loop, replace(run, findings={"tests": (warning,)}))
    assert result.state == "failed" and not result.report
    assert all(words in result.reason for words in ("weakened", "test_total", "nightdesk/r1"))
    assert result.buttons == (Button("Review", "review", "r1", plugin="loop"),)
