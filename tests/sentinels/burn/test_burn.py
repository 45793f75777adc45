import time
from datetime import UTC

import pytest

from sentinels.burn.detector import HOUR, Burn, Settings
from tests.harness import until
from tests.sentinels.sessions import Session, event, notices_about, replayed, said

DAY = 24 * HOUR


def usage(ts, usd, first=None):
    times = {"first": ts if first is None else first, "last": ts}
    return event(ts, "usage.recorded", label="shop", usd=usd, tokens=usd * 1000, **times)


def hours(start, count, usd):
    return [usage(start + n * 300, usd / 12) for n in range(count * 12)]


def week(usd):
    return [each for day in range(5) for each in hours(day * DAY + 9 * HOUR, 3, usd)]


def findings(events):
    return said(Burn(Settings(), lambda: UTC), events)


def test_a_flood_is_said_once_with_the_time_of_the_ceiling():
    daily = {"name": "daily_usd", "unit": "usd", "used": 0, "limit": 120, "resetsAt": 6 * DAY}
    ceilings = event(5 * DAY, "burn.ceilings", ceilings=[daily])
    (found,) = findings([*week(6), ceilings, *hours(5 * DAY, 3, 60)])
    assert "usually $6.00" in found.title
    assert "the daily spending ceiling is reached at Tue 01:" in found.text
    assert found.detail["ceilingAt"] == pytest.approx(5 * DAY + 2 * HOUR, abs=HOUR / 2)


@pytest.mark.parametrize(
    "events",
    [
        week(20) + hours(5 * DAY, 8, 45),
        week(0.5) + hours(5 * DAY, 3, 8),
        hours(0, 3, 20),
        [*week(6), usage(6 * DAY, 100, first=5 * DAY)],
    ],
    ids=["a busy day", "small sums", "a first day", "an old transcript read late"],
)
def test_usual_spend_is_left_alone(events):
    assert not findings(events)


def test_through_the_hooks(desk):
    prices = {"test-model": {"input": 1, "output": 1}}
    desk.configure(flags={"burn": "on"}, budget={"weekly_usd": 60, "prices": prices}).start()
    Session(desk, "a").log_reply(40_000_000).prompt("Build it")
    (notice,) = until(lambda: notices_about(desk, "$40.00 spent within an hour"))
    assert "shop · claude-code spent $40.00" in notice["text"]
    (ceiling,) = desk.wait_event("burn.ceilings")["detail"]["ceilings"]
    if ceiling["resetsAt"] > time.time() + 600:
        assert "the weekly spending ceiling is reached at" in notice["text"]
    assert [found["title"] for found in replayed(desk, "burn")] == [notice["title"]]
