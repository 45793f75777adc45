import contextlib
import json
import select
import sqlite3
import time
from urllib.parse import quote

import pytest

from bridges.web.search import STRETCH
from bridges.web.timeline import MOST_EVENTS, MOST_LANES
from tests.bench.page import fill
from tests.e2e.page import Agent
from tests.harness import Desk, answer


def change(desk, sql, *rows):
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as database, database:
        database.executemany(sql, rows or [()])


def search(desk, query):
    """The events of every page."""
    path = f"/web/events?q={quote(query)}"
    page = desk.get(path)
    found = page["events"]
    while page["next"] is not None:
        page = desk.get(f"{path}&before={page['next']}")
        found += page["events"]
    return found


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """A daemon with three approvals, and after them more events than one request reads."""
    desk = Desk(tmp_path_factory.mktemp("crowded"))
    try:
        desk.start()
        for command in ('echo "Größe" 100%', "echo a_b", "echo axb 'or' 1=1"):
            desk.ask(f"git push; {command}")
        desk.stop()
        fill(desk.home / "state.db", STRETCH + 100, 3600)
        yield desk.start()
    finally:
        desk.stop()


def test_a_search_is_for_text_and_reaches_the_oldest_event(crowded):
    def commands(query):
        return [event["detail"]["summary"] for event in search(crowded, f"requested {query}")]

    assert commands('"größe"') == commands("%") == ['git push; echo "Größe" 100%']
    assert commands("a_b") == ["git push; echo a_b"]
    assert commands("'or' PUSH") == ["git push; echo axb 'or' 1=1"]


def test_the_pages_of_a_search_have_each_event_once(crowded):
    numbers = [event["seq"] for event in search(crowded, "turn.started c3-")]
    assert len(numbers) == 100 and numbers == sorted(set(numbers), reverse=True)


def test_a_malformed_search_is_refused(crowded):
    for bad in ("q=" + "x" * 201, "before=yesterday"):
        assert crowded.http("GET", f"/web/events?{bad}")[0] == 400


def test_a_crowded_timeline_starts_later(crowded):
    night = crowded.get("/web/timeline?hours=12")
    assert night["shortened"] and night["end"] - night["start"] < 3600
    assert len(night["lanes"]) <= MOST_LANES
    assert sum(len(lane["spans"]) for lane in night["lanes"]) < MOST_EVENTS


def test_the_timeline_shows_what_began_long_ago_and_what_fell_silent(desk):
    desk.start()
    for name in ("busy", "silent", "building", "gone"):
        Agent(desk, name, f"/srv/{name}").report("UserPromptSubmit", prompt="Fix the cart")
    Agent(desk, "building").report("PreToolUse", tool_name="Bash", tool_input={"command": "make"})
    desk.ask("git push")
    change(desk, "UPDATE events SET ts = ts - 3 * 86400")
    change(desk, "UPDATE approvals SET created = created - 3 * 86400")
    ages = [(1800, "silent"), (1800, "building"), (86400 + 3000, "gone")]
    change(desk, "UPDATE conversations SET seen = seen - ? WHERE session = ?", *ages)
    night = desk.get("/web/timeline?hours=1")
    assert {lane["label"]: lane["state"] for lane in night["lanes"]} == {
        "“Fix the cart” (busy · claude-code)": "working",
        "“Fix the cart” (silent · claude-code)": "stalled",
        "“Fix the cart” (building · claude-code)": "working",
        "Scripts": "waiting",
    }
    assert night["waited"] == pytest.approx(3600, abs=60)


def test_spend_is_a_running_total_of_the_budgets_day(desk):
    desk.start()
    start = desk.get("/web/spend")["start"]
    change(
        desk,
        "INSERT INTO ledger VALUES ('codex', ?1, ?1, 'c', '', '', 'gpt-5', 10, 5, 0, 0, ?2, 0, "
        "0, 0, '{}')",
        (start - 1, 100),
        (start + 1, 1),
        (start + 2, 2),
        (start + 4000, 4),
    )
    points = desk.get("/web/spend")["points"]
    assert [(point["usd"], point["tokens"]) for point in points] == [(3, 30), (7, 45)]
    assert desk.get("/web/spend?scope=weekly")["start"] <= start < time.time()
    assert desk.http("GET", "/web/spend?scope=hourly")[0] == 400


def test_the_poll_waits_for_news(desk):
    desk.start()
    seq = desk.get("/web/changes")["seq"]
    poll = desk.connect("GET", f"/web/changes?after={seq}")
    desk.get("/status")
    assert not select.select([poll.sock], [], [], 0)[0]
    desk.post("/notices", {"text": "Deployed"})
    assert answer(poll)[1]["seq"] > seq


def test_a_dismissed_notice_returns_when_revised(desk):
    notice = desk.start().post("/notices", {"text": "Deployed"})["id"]
    desk.post("/web/dismissed", {"notices": [notice, 999]})
    assert desk.get("/web/desk")["dismissed"] == [notice]
    change(desk, "UPDATE notices SET revision = revision + 1")
    assert desk.get("/web/desk")["dismissed"] == []
    assert desk.http("POST", "/web/dismissed", json.dumps({"notices": "all"}).encode())[0] == 400
