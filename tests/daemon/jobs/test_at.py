"""`now` and a time of day as a job's `at`."""

import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from daemon.jobs.spec import with_fixed_time
from tests.harness import until


@pytest.mark.parametrize(
    ("now", "at", "expected"),
    [
        ("2027-01-05T22:59:59+01:00", "23:00", "2027-01-05T23:00:00+01:00"),
        ("2027-01-05T23:00:20+01:00", "23:00", "2027-01-06T23:00:00+01:00"),
        ("2027-01-05T00:30:00+01:00", "7:05", "2027-01-05T07:05:00+01:00"),
        ("2027-01-05T12:00:00+01:00", "24:00", "2027-01-06T00:00:00+01:00"),
        ("2027-01-05T12:00:00+01:00", " Now", "2027-01-05T12:00:00+01:00"),
        ("2027-03-27T23:00:00+01:00", "7:00", "2027-03-28T07:00:00+02:00"),
        ("2027-03-28T00:10:00+01:00", "2:30", "2027-03-28T03:00:00+02:00"),  # skipped
        ("2027-10-31T00:10:00+02:00", "2:30", "2027-10-31T02:30:00+02:00"),  # repeated
        ("2027-10-31T02:45:00+02:00", "2:30", "2027-10-31T02:30:00+01:00"),
        ("2027-10-31T02:45:00+01:00", "2:30", "2027-11-01T02:30:00+01:00"),
    ],
)
def test_it_is_the_next_such_time_in_the_jobs_zone(now, at, expected):
    moment = datetime.fromisoformat(now).timestamp()
    assert with_fixed_time({"at": at}, ZoneInfo("Europe/Berlin"), moment)["at"] == expected
    assert with_fixed_time({"at": at, "timezone": "Europe/Berlin"}, UTC, moment)["at"] == expected


def test_it_is_fixed_when_added_and_said_back(desk):
    desk.configure(timezone="Asia/Tokyo").start()
    hour = (datetime.now(ZoneInfo("Asia/Tokyo")).hour + 12) % 24
    said = desk.cli("jobs", "add", "later", "--at", f"{hour}:05", "--notify", "Later").stdout
    assert f" at {hour:02}:05 UTC+09:00, in " in said
    desk.cli("jobs", "add", "soon", "--at", "now", "--notify", "At once")
    until(lambda: "At once" in str(desk.notices()))
    refused = desk.cli("jobs", "add", "bad", "--at", "25:00", "--notify", "No", status=2).stderr
    assert "24-hour clock such as 23:00" in refused
    desk.stop()
    desk.configure(timezone="Europe/Berlin").start()
    later, soon = json.loads(desk.cli("jobs", "--json").stdout)["jobs"]
    assert later["trigger"] in said and (soon["runCount"], soon["next"]) == (1, None)
