from datetime import UTC, date, datetime, time

import pytest

from daemon.base.errors import ConfigError
from daemon.jobs.spec import read_job


def job(**keys):
    trigger = {} if "at" in keys else {"watch": "*.py"}
    return read_job("j", {"run": "true", "cwd": "/srv/app", **trigger, **keys})


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("2027-01-02 03:04", "2027-01-02T03:04:00"),
        ("2027-01-02t03:04:00z", "2027-01-02T03:04:00+00:00"),
        (datetime(2027, 1, 2, 3, 4, tzinfo=UTC), "2027-01-02T03:04:00+00:00"),
        (date(2027, 1, 2), "2027-01-02T00:00:00"),
    ],
)
def test_at_takes_an_iso_date_and_time(given, expected):
    assert job(at=given).at.isoformat() == expected


@pytest.mark.parametrize(
    "given", ["2300", 20270102, "23:00", time(23), "01/02/2027", "9999-12-31T23:59:59-12:00"]
)
def test_any_other_at_is_refused_with_an_example(given):
    with pytest.raises(ConfigError, match="at: expected a date and time such as"):
        job(at=given)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"watch": "src/*.{py,js}"}, "braces are not expanded"),
        ({"ignore": "{dist,out}/"}, "braces are not expanded"),
        ({"watch": ""}, "cannot be empty"),
        ({"events": []}, "at least one"),
        ({"read": ["a\0"]}, "NUL"),
        ({"write": ["a\0"]}, "NUL"),
        ({"env": "A=1"}, "expected a table"),
        ({"env": {"BIG": "é" * 70_000}}, "env: the variable BIG takes"),
    ],
)
def test_a_job_that_could_never_work_is_refused(keys, cause):
    with pytest.raises(ConfigError, match=cause):
        job(**keys)


def test_braces_in_a_name_and_a_single_event_are_fine():
    assert job(watch=["{{template}}/*.py", r"\{a,b}"], events="add").events == ("add",)


def test_variables_are_set_on_the_command_line_as_typed(jobs):
    options = ("--every", "1h", "--run", "echo $Py $B", "--cwd", str(jobs.desk.project))
    jobs.desk.start()
    jobs.desk.cli("jobs", "add", "j", *options, "--set", "env.Py=3.10", "--set", "env.B=a=b")
    assert jobs.run("j")["text"] == "3.10 a=b\n"


def test_the_chat_dates_a_run_that_is_not_this_week(desk, jobs, phone):
    desk.use_telegram(phone)
    jobs.define("far", at="2999-03-04T05:06:00", run="true")
    desk.start()
    phone.send_text("/jobs")
    phone.wait_message("04 Mar 2999 05:06", timeout=20)
