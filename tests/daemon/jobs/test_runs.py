import json
import time
from datetime import UTC, datetime, timedelta

import psutil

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
    time.sleep(3)
    desk.start()
    restarted = desk.wait_event(
        "daemon.started", seq=until(lambda: desk.events("daemon.started")[1:])[0]["seq"]
    )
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
    first, second = jobs.fire("first"), jobs.fire("second")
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


def test_time_out_gate_retries_and_strict_shell(desk, jobs):
    jobs.define("slow", timeout=2, run=f"trap '' TERM; {DETACHED}")
    jobs.define("gated", gate="exit 3", run="touch ran")
    jobs.define("broken-gate", gate="no-such-program", run="touch ran")
    jobs.define("flaky", retries=3, backoff=0.05, run="echo x >> tries; [ $(wc -l < tries) = 3 ]")
    jobs.define("middle", run="false | cat\r\ntouch ran")
    desk.start()
    slow = jobs.run("slow")
    assert (slow["state"], slow["text"].split()[0], alive(jobs.lines("pids"))) == (
        "timed-out",
        "started",
        [],
    )
    assert [jobs.run(n)["state"] for n in ("gated", "broken-gate", "middle")] == [
        "skipped",
        "failed",
        "failed",
    ]
    assert not (desk.project / "ran").exists()
    flaky = jobs.run("flaky")
    assert (flaky["state"], flaky["attempts"]) == ("succeeded", 3)
    assert [
        event["detail"]["pause"]
        for event in until(lambda: desk.events("run.retrying")[1:] and desk.events("run.retrying"))
    ] == [0.05, 0.1]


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
    jobs.define("deploy", approve=True, run="echo ran >> log")
    desk.start()
    run = jobs.fire("deploy")
    desk.decide(desk.wait_pending(), allow=False)
    assert (jobs.finish(run)["state"], jobs.lines("log")) == ("skipped", [])
    run, approval = jobs.fire("deploy"), desk.wait_pending()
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
    assert "trigger" in desk.cli("jobs", "add", "x", "--run", "pwd", status=2).stderr
    assert (
        desk.http("POST", "/jobs", {"name": "x", "every": 1, "run": "id"}, token="agent")[0] == 403
    )
    desk.kill()
    desk.start()
    assert str(desk.project) in desk.cli("jobs", "run", "café hello", "--wait").stdout
    assert desk.cli("jobs", "logs", "café hello").stdout.strip() == str(desk.project)
    assert "succeeded" in desk.cli("jobs", "history", "café hello").stdout
    desk.cli("jobs", "remove", "café hello")
    assert json.loads(desk.cli("jobs", "--json").stdout) == {"jobs": []}
