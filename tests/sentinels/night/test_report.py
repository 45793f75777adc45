import contextlib
import json
import sqlite3
import time
from datetime import UTC, datetime, timedelta
from datetime import time as clock_time
from zoneinfo import ZoneInfo

import pytest

from daemon.plugin import Event
from sentinels.night.morning import is_due, night_start
from sentinels.night.passages import as_lines
from sentinels.night.report import digest, layout, waits
from sentinels.night.report.reading import Night
from tests.harness import until
from tests.sentinels.loop.stage import Stage, repository
from tests.sentinels.sessions import Session

HOUR = 3600


def job(desk, command):
    return {"every": "1h", "cwd": str(desk.project), "sandbox": False, "run": command}


def run_job(desk, name):
    desk.post(f"/jobs/{name}/run")
    desk.wait_event("run.ended", job=name)


def test_a_quiet_night_is_one_line(desk):
    desk.configure(jobs={"good": job(desk, "true")}, night={"report_at": "off"}).start()
    (line,) = desk.cli("report").stdout.splitlines()
    assert line.endswith("nothing happened.")
    run_job(desk, "good")
    (line,) = desk.get("/report")["summary"]
    assert line.endswith("1 job run succeeded.")


def test_a_report_needs_the_owner_and_a_duration(desk):
    desk.start()
    assert "expected a duration" in desk.cli("report", "--last", "ages", status=2).stderr
    assert desk.http("GET", "/report", token="agent")[0] == 403


def test_a_run_that_changed_nothing_is_not_to_review(desk):
    stage = Stage(desk)
    repository(desk.project)
    desk.configure(night={"report_at": "off"}).start()
    stage.work({"reply": "MARKER"}, worktree=True)
    report = desk.get("/report")
    assert (len(report["finished"]), report["review"]) == (1, [])


def test_an_eventful_night_fills_every_section(desk, phone):
    stage = Stage(desk)
    repository(desk.project)
    jobs = {"good": job(desk, "true"), "bad": job(desk, "exit 3")}
    desk.use_telegram(phone).configure(
        jobs=jobs,
        loop={"ask_timeout": 1},
        policy={"ask": ["make deploy"]},
        night={"report_at": "off"},
    ).start()
    run_job(desk, "good")
    run_job(desk, "bad")
    step = {
        "tokens": [3],
        "ask": ["make deploy", "git push --force"],
        "run": "echo a >new",
        "reply": "MARKER",
    }
    run = stage.work(step, worktree=True)
    Session(desk, "a").prompt("Go").hook("Stop", last_assistant_message="<b>Done</b>\nFailed")
    waiting = desk.ask("npm publish")
    desk.kill()
    desk.start()

    report = json.loads(desk.cli("report", "--json").stdout)
    told = {
        key: {item["name"]: item["detail"] for item in report[key]}
        for key in ("waiting", "failed", "refused", "review", "finished")
    }
    assert told["waiting"][f"{waiting['id']} shop · script"].endswith("npm publish")
    assert list(told["failed"]) == ["job bad", "nightdesk"]
    assert told["refused"] == {
        f"unanswered in {run['runId']}": "make deploy",
        f"denied in {run['runId']}": "git push --force",
    }
    assert told["review"] == {f"shop {run['branch']}": "1 file +1 −0"}
    assert told["finished"] == {
        f"loop {run['runId']} shop": "done, Fix the shop",
        "shop · claude-code": "1 turn, <b>Done</b> Failed",
    }
    assert (report["costUsd"], report["jobsSucceeded"]) == (3, {"good": 1})
    assert report["waitedSeconds"] >= 1

    phone.send_text("/report")
    message = phone.wait_message("$3.00 spent", timeout=60)
    assert "<b>Done</b>" in message.text
    assert run["branch"] in message.text
    assert not desk.get("/report?last=0")["failed"]


def test_a_missed_morning_is_reported_once_across_restarts(desk):
    now = datetime.now(UTC)
    zone = f"Etc/GMT{now.hour - 12:+d}"  # where it is noon
    desk.configure(timezone=zone, night={"report_at": "07:00"}).start()
    desk.stop()
    assert not desk.events("night.reported")
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as database, database:
        state = json.dumps({"covered": time.time() - 29 * HOUR, "sentOn": "2001-01-01"})
        database.execute("UPDATE facts SET value = ? WHERE key = 'night:report'", (state,))
    desk.start()
    since = datetime.fromisoformat(desk.wait_event("night.reported")["detail"]["since"])
    assert f"{since.astimezone(ZoneInfo(zone)):%H:%M}" == "19:00"
    desk.kill()
    desk.configure(night={"report_at": "11:00"}).start()
    desk.get("/report")
    (notice,) = until(desk.notices)
    assert notice["title"].startswith("Quiet since")


@pytest.mark.parametrize("start", ["2026-03-07", "2026-10-31"])
@pytest.mark.parametrize("at", [clock_time(1, 30), clock_time(2, 30), clock_time(7, 30)])
def test_one_report_a_day_across_clock_changes(start, at):
    zone = ZoneInfo("America/New_York")
    first = datetime.fromisoformat(start).replace(tzinfo=zone)
    covered = first.timestamp()
    sent = [""]
    for now in range(int(covered), int((first + timedelta(days=3)).timestamp()), 600):
        if is_due(now, at, zone, covered, sent[-1]):
            covered = now
            sent.append(datetime.fromtimestamp(now, zone).date().isoformat())
    assert sent[1:] == [f"{first + timedelta(days=n):%Y-%m-%d}" for n in range(3)]


@pytest.mark.parametrize(("away", "hours"), [(None, 12), (2, 12), (30, 30), (900, 168)])
def test_the_night_reaches_back_to_when_the_owner_left(away, hours):
    now = 1e9
    assert night_start(now, away and now - away * HOUR) == now - hours * HOUR


def test_waits_that_overlap_count_once_and_only_within_the_night():
    def decided(ts, who, waited):
        detail = {"waited": waited}
        return Event(
            ts=ts, event="approval.decided", before="pending", conversation=who, detail=detail
        )

    events = [
        decided(110, "a", 50),
        decided(220, "a", 20),
        Event(ts=225, event="conversation.waiting", conversation="a"),
        decided(230, "a", 20),
        decided(230, "b", 20),
        Event(ts=250, event="conversation.resumed", before="waiting", conversation="a"),
    ]
    assert waits.seconds_waited(Night(since=100, until=300, events=events)) == 10 + 50 + 20


def test_a_crowded_night_fits_one_screen_and_hides_no_section():
    def failure(number):
        detail = {"job": f"job-{number}", "reason": "it broke\n" * 99}
        return Event(ts=1, event="run.ended", after="failed", detail=detail)

    expired = {"run": "r1", "summary": "git push", "waited": 1}
    events = [*map(failure, range(300)), Event(ts=2, event="approval.expired", detail=expired)]
    report = digest.digest(Night(since=0, until=9, events=events))
    lines = "\n".join(as_lines(layout.passages(report, UTC))).splitlines()
    assert len(lines) <= 17
    assert max(map(len, lines)) <= layout.WIDTH
    assert {"Failed (9 of 300)", "• unanswered in r1: git push"} <= {*lines}
    assert len(as_lines(layout.passages(report, UTC, whole=True))) == 304
