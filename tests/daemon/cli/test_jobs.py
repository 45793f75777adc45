import json


def test_next_previews_without_a_daemon(desk):
    words = ["jobs", "next", "30 2 * * 7", "--tz", "America/New_York", "--after", "2027-03-13"]
    times = json.loads(desk.cli(*words, "--count", 2, "--json").stdout)
    assert times == ["2027-03-14T03:00:00-04:00", "2027-03-21T02:30:00-04:00"]
    assert "Sunday" in desk.cli(*words).stdout


def test_next_suggests_a_zone(desk):
    assert "Europe/Berlin" in desk.cli("jobs", "next", "@daily", "--tz", "Berlin", status=2).stderr
