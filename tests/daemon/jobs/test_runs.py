import json
import time
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from tests.harness import until

DETACHED = "setsid sleep 300 & echo $! >> pids; echo $$ >> pids; echo started; sleep 300"


def soon(seconds):
    return datetime.now(UTC) + timedelta(seconds=seconds)


def alive(pids):
    return [pid for pid in pids if psutil.pid_exists(int(pid))]


def test_a_kill_doubles_nothing_and_leaves_no_process(desk, jobs):
    jobs.define("done", at=soon(0), run="echo ran >> done")
    jobs.define("cut", at=soon(0), run=DETACHED)
    desk.start()
    until(lambda: len(jobs.lines("pids")) == 2 and jobs.states("done") == ["succeeded"])
    desk.kill()
    until(lambda: not alive(jobs.lines("pids")))
    desk.start()
    assert jobs.run("done")["state"] == "succeeded"
    assert (jobs.lines("done"), jobs.states("cut")) == (["ran", "ran"], ["interrupted"])
    assert [notice["title"] for notice in desk.notices()] == ["Job cut: interrupted"]


def test_downtime_gives_one_late_run_or_a_missed_record(desk, jobs):
    jobs.define("late", every="1s", run="echo ran >> late")
    jobs.define("missed", at=soon(-7200), run="echo ran >> missed")
    desk.start()
    until(lambda: jobs.lines("late"))
    desk.stop()
    time.sleep(3)  # the downtime, in which `late` is due several times
    desk.start()
    restarted = until(lambda: desk.events("daemon.started")[1:])[0]
    until(lambda: len(jobs.states("late")) > 2)
    dues = [
        event["detail"]["due"]
        for event in desk.events("run.queued")
        if event["seq"] > restarted["seq"]
    ]
    assert len([due for due in dues if due <= restarted["ts"]]) <= 1
    assert (jobs.states("missed"), jobs.lines("missed")) == (["missed"], [])
    assert [n["title"] for n in desk.notices() if "missed" in n["title"]] == [
        "Job missed was missed"
    ]
    assert "missed" in desk.cli("jobs").stdout.split("\n")[2].split(maxsplit=1)[1]


def test_overlap_skips_queues_or_replaces(desk, jobs):
    for overlap in ("skip", "queue", "replace"):
        jobs.define(overlap, overlap=overlap, run="until [ -e go ]; do sleep 0.05; done")
    desk.start()
    for name in ("skip", "queue", "replace"):
        jobs.fire(name)
        until(lambda name=name: jobs.states(name) == ["running"])
        jobs.fire(name)
    jobs.fire("queue")
    until(lambda: jobs.states("replace") == ["cancelled", "running"])
    assert jobs.states("skip") == ["running", "skipped"]
    assert jobs.states("queue") == ["running", "queued", "skipped"]
    (desk.project / "go").touch()
    until(lambda: jobs.states("queue") == ["succeeded", "succeeded", "skipped"])


def test_the_cap_and_a_pause_keep_runs_queued_even_across_a_restart(desk, jobs):
    jobs.define("first", run="until [ -e go ]; do sleep 0.05; done")
    jobs.define("second", run="true")
    desk.configure(jobs={"max_concurrent": 1}).start()
    first = jobs.fire("first")
    second = jobs.fire("second")
    until(lambda: jobs.states("first") == ["running"])
    assert jobs.states("second") == ["queued"]
    desk.cli("pause")
    (desk.project / "go").touch()
    jobs.finish(first)
    desk.kill()
    desk.start()
    assert jobs.states("second") == ["queued"]
    desk.cli("resume")
    assert jobs.finish(second)["state"] == "succeeded"


def test_a_time_out_ends_all_that_the_run_started(shared_jobs):
    shared_jobs.add("slow", timeout=2, run=f"trap '' TERM; {DETACHED}")
    run = shared_jobs.run("slow")
    assert (run["state"], run["text"].split()[0]) == ("timed-out", "started")
    assert alive(shared_jobs.lines("pids")) == []


@pytest.mark.parametrize(("gate", "state"), [("exit 3", "skipped"), ("no-such-program", "failed")])
def test_a_closed_gate_skips_the_run_and_a_broken_one_fails_it(shared_jobs, gate, state):
    shared_jobs.add(state, gate=gate, run="touch past-the-gate")
    assert shared_jobs.run(state)["state"] == state
    assert not (shared_jobs.desk.project / "past-the-gate").exists()


def test_a_failure_within_a_pipeline_ends_the_script(shared_jobs):
    shared_jobs.add("middle", run="false | cat\r\ntouch past-the-failure")
    assert shared_jobs.run("middle")["state"] == "failed"
    assert not (shared_jobs.desk.project / "past-the-failure").exists()


def test_each_retry_waits_twice_as_long(shared_jobs):
    script = "echo x >> tries; [ $(wc -l < tries) = 3 ]"
    shared_jobs.add("flaky", retries=3, backoff=0.05, run=script)
    run = shared_jobs.run("flaky")
    assert (run["state"], run["attempts"]) == ("succeeded", 3)
    shared_jobs.desk.wait_event("run.ended", subject=run["id"])
    retries = shared_jobs.desk.events("run.retrying")
    assert [event["detail"]["pause"] for event in retries] == [0.05, 0.1]


def test_the_events_of_a_run_keep_their_form(shared_jobs):
    desk = shared_jobs.desk
    shared_jobs.add("asks", approve=True, run="exit 4")
    run = shared_jobs.fire("asks")
    approval = desk.wait_pending()
    desk.decide(approval)
    seconds = shared_jobs.finish(run)["seconds"]
    desk.wait_event("run.ended", subject=run)
    events = [event for event in desk.events() if event["subject"] == run]
    assert [(event["event"], event["from"], event["to"]) for event in events] == [
        ("run.queued", None, "queued"),
        ("run.waiting", "queued", "waiting"),
        ("run.started", "waiting", "running"),
        ("run.ended", "running", "failed"),
    ]
    job = {"job": "asks", "action": "run"}
    assert [event["detail"] for event in events] == [
        job | {"trigger": "manual", "due": None, "changed": 0},
        job | {"approval": approval["id"]},
        job | {"attempt": 1, "denied": []},
        job | {"seconds": seconds, "reason": "It exited 4.", "exit": 4},
    ]


def test_the_phone_hears_the_first_failure_and_the_recovery(desk, jobs, phone):
    jobs.define("build", run="seq 300000; echo API_TOKEN=hunter2hunter2 '<b>'; test -e ok")
    desk.use_telegram(phone).start()
    for _ in range(3):
        log = jobs.run("build")["text"]
    failure = phone.wait_for(lambda message: "3 times in a row" in message.text, timeout=20)
    assert "300000" in failure.text and "<b>" in failure.text and not failure.silent
    assert "hunter2" not in failure.text + log
    assert log.startswith("1\n2\n") and "left out" in log and len(log) < 140_000
    until(lambda: desk.query("SELECT log FROM runs") == [(log,)] * 3)
    (desk.project / "ok").touch()
    phone.tap("Run again")
    phone.wait_message("has recovered", timeout=20)
    jobs.run("build")
    phone.send_text("/jobs")
    phone.wait_message(button="Pause build", timeout=20)
    phone.tap("Pause build")
    phone.wait_message(button="Resume build", timeout=20)
    assert len([message for message in phone.messages() if message.from_bot]) == 3
    assert desk.get("/jobs")["jobs"][0]["paused"]


def test_approve_asks_before_each_run_and_outlives_a_kill(desk, jobs):
    jobs.define("deploy", approve=True, run="rm -f old; echo ran >> log")
    desk.start()
    run = jobs.fire("deploy")
    assert desk.wait_pending()["stakes"] == ["It finds no file to delete."]
    desk.decide(desk.wait_pending(), allow=False)
    assert (jobs.finish(run)["state"], jobs.lines("log")) == ("skipped", [])
    run = jobs.fire("deploy")
    approval = desk.wait_pending()
    desk.kill()
    desk.start()
    desk.decide(approval)
    assert (jobs.finish(run)["state"], jobs.lines("log")) == ("succeeded", ["ran"])


def test_one_bad_job_is_reported_and_the_others_load(desk, jobs):
    jobs.define("good", notify="Water the plants")
    jobs.define("bad", run="true", timeuot="1m")
    jobs.define("thinker", prompt="Tidy up")
    desk.start()
    assert "'timeout'" in desk.cli("config", "check", status=2).stderr
    assert [jobs.run(name)["state"] for name in ("good", "thinker", "thinker")] == [
        "succeeded",
        "skipped",
        "skipped",
    ]
    titles = [notice["title"] for notice in reversed(desk.notices())]
    assert titles == ["Job bad is disabled", "good", "Job thinker is being skipped"]
    desk.reconfigure(jobs={"bad": {"timeuot": None}, "good": None})
    until(
        lambda: (
            [(j["name"], j["error"]) for j in desk.get("/jobs")["jobs"]]
            == [("bad", None), ("thinker", None)]
        )
    )


def test_jobs_from_the_command_line_are_kept(desk, jobs):
    desk.start()
    desk.cli(
        "jobs", "add", "café hello", "--cron", "@yearly", "--run", "pwd", "--set", "timeout=5m"
    )
    desk.cli("jobs", "add", "café hello", "--every", "1h", "--run", "pwd", status=1)
    desk.kill()
    desk.start()
    assert str(desk.project) in desk.cli("jobs", "run", "café hello", "--wait").stdout
    assert desk.cli("jobs", "logs", "café hello").stdout.strip() == str(desk.project)
    assert "succeeded" in desk.cli("jobs", "history", "café hello").stdout
    desk.cli("jobs", "remove", "café hello")
    assert json.loads(desk.cli("jobs", "--json").stdout) == {"jobs": []}


def test_a_job_without_a_trigger_is_not_added(shared_jobs):
    assert "trigger" in shared_jobs.desk.cli("jobs", "add", "x", "--run", "pwd", status=2).stderr


def test_an_agent_cannot_add_one_of_the_owners_jobs(shared_jobs):
    job = {"name": "x", "every": 1, "run": "id"}
    assert shared_jobs.desk.http("POST", "/jobs", job, token="agent")[0] == 403
