import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from bridges.metrics.series import MOST_SERIES, Metric
from bridges.metrics.tally import Tally
from daemon.plugin import Event
from tests.harness import ROOT, until
from tests.sentinels.loop.stage import Stage
from tests.sentinels.sessions import Session


def scrape(desk):
    families = text_string_to_metric_families(desk.get("/metrics"))
    return {
        (sample.name.removeprefix("nightdesk_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_a_scrape_tells_what_happened(desk, phone):
    stage = Stage(desk)
    job = {"every": "1h", "run": "exit 3", "cwd": str(desk.project), "sandbox": False}
    desk.use_telegram(phone).configure(
        flags={"stall": "on"}, stall={"after": "soon"}, budget={"daily_usd": 8}, jobs={"bad": job}
    ).start()
    assert [desk.http("GET", "/metrics", token=t)[0] for t in (None, "agent")] == [401, 403]
    assert scrape(desk)["verdicts_total", "deny"] == 0

    Session(desk, "a").prompt("Look").shell("ls").hook("Stop")
    desk.ask("ls")
    desk.ask("git push --force")
    desk.decide(desk.ask("git push"), allow=False)
    stage.work({"tokens": [2], "reply": "MARKER"})
    desk.post("/jobs/bad/run")
    desk.wait_event("run.ended")
    until(lambda: scrape(desk)["outbox_depth", "telegram"] == 0, 60)
    phone.set_outage(True)
    desk.ask("npm publish")

    seen = scrape(desk)
    expected = {
        ("verdicts_total", "allow"): 2,
        ("verdicts_total", "ask"): 2,
        ("verdicts_total", "deny"): 1,
        ("approval_wait_seconds_count", "denied"): 1,
        ("approval_wait_seconds_bucket", "3600.0", "denied"): 1,
        ("approval_wait_seconds_count", "allowed"): 0,
        ("approvals_pending",): 1,
        ("job_runs_total", "run", "failed"): 1,
        ("job_run_seconds_count", "run"): 1,
        ("loop_runs_total", "done"): 1,
        ("turn_seconds_count", "ok"): 2,
        ("spend_usd_total", "puppet"): 2,
        ("tokens_total", "puppet", "output"): 2,
        ("spend_today_usd",): 2,
        ("plugin_state", "stall", "failed"): 1,
        ("plugin_state", "stall", "running"): 0,
        ("plugin_state", "burn", "off"): 1,
    }
    assert {key: seen.get(key) for key in expected} == expected
    assert [value for key, value in seen.items() if key[0] == "ceiling_used_ratio"] == [0.25]
    assert seen["outbox_depth", "telegram"] >= 1
    desk.reconfigure(flags={"metrics": "off"})
    until(lambda: desk.http("GET", "/metrics")[0] == 409)


def test_a_task_that_is_cancelled_in_the_queue_is_no_run():
    tally = Tally(get_approval=None)
    for before in ("queued", "running"):
        tally.see(
            Event(ts=1, event="loop.ended", before=before, detail={"stopReason": "cancelled"})
        )
    assert tally.loops.sums["cancelled",] == 1


def test_labels_are_bounded_and_nothing_is_lost():
    metric = Metric("waits", "", (1, 5), agent=())
    for number in range(1000):
        metric.add(f"agent-{number}", amount=1)
    metric.add("agent-0", amount=6)
    assert len(metric.sums) == MOST_SERIES + 1
    assert sum(metric.sums.values()) == 1006
    assert metric.counts["agent-0",] == [1, 0, 1]


def test_starting_loads_neither_prometheus_nor_the_checks():
    code = "import sys, bridges.metrics, sentinels.night; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    deferred = {"prometheus_client", "sentinels.night.bedtime", "sentinels.night.report"}
    assert not deferred.intersection(loaded)
