import itertools
import json
from collections import Counter
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from daemon.jobs.triggers.schedule import Cron, Every, Once, Owed, cron_fields, owed

CASES = json.loads(Path(__file__).with_name("cron_cases.json").read_text())
NEW_YORK = ZoneInfo("America/New_York")


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["expr"])
def test_an_expression_means_what_it_means_to_cron(case):
    cron = Cron(cron_fields(case["expr"]), ZoneInfo(case["tz"]))
    moment = at(case["after"])
    for expected in case["next"]:  # one at a time, as the daemon asks
        moment = next(cron.after(moment))
        assert moment == at(expected), case["why"]


@pytest.mark.parametrize("text", ["0 0 30 2 *", "* * * * * *", "61 * * * *", "@reboot", ""])
def test_a_bad_expression_is_refused(text):
    with pytest.raises(ValueError, match=repr(text).replace("*", r"\*")):
        cron_fields(text)


@pytest.mark.parametrize("expression", ["30 1 * * *", "30 2 * * *"])
@pytest.mark.parametrize("start", ["2027-03-12T00:00-05:00", "2027-11-05T00:00-04:00"])
def test_one_run_a_day_across_clock_changes_however_often_it_is_asked(expression, start):
    cron = Cron(expression, NEW_YORK)
    days = Counter()
    for cursor, now in itertools.pairwise(range(int(at(start)), int(at(start)) + 4 * 86400, 600)):
        if due := owed(cron, cursor, now, 3600).due:
            days[datetime.fromtimestamp(due, NEW_YORK).date()] += 1
    assert list(days.values()) == [1, 1, 1, 1]


def test_late_within_the_limit_runs_and_beyond_it_is_missed():
    cron = Cron("30 8 * * *", ZoneInfo("UTC"))
    due = at("2027-01-04T08:30Z")
    assert owed(cron, due - 60, due + 60, 900) == Owed(None, due)
    assert owed(cron, due - 1800, at("2027-01-04T22:00Z"), 900) == Owed(due, None)
    assert owed(cron, due, due + 60, 900) == Owed(None, None)


def test_missed_occurrences_collapse_into_the_latest():
    assert owed(Every(60, 0), 0, 610, 3600) == Owed(None, 600)
    assert owed(Every(60, 0), 0, 10**9 + 30, 100) == Owed(60, 10**9 + 20)
    assert owed(Once(50), 0, 500, 100) == Owed(50, None)
