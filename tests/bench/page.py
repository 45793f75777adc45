"""How long the page's first view takes with a million events stored."""

import contextlib
import json
import shutil
import sqlite3
import statistics
import time

from tests.bench.measure import against_stored_events
from tests.e2e.page import chromium, link

FIRST_VIEW = (
    "/",
    "/web/desk",
    "/status",
    "/approvals?status=pending",
    "/notices?hours=72",
    "/jobs",
    "/web/timeline?hours=12",
)
TURN = (
    ("turn.started", "idle", "working"),
    *[(name, None, None) for name in ("call.started", "call.finished", "usage.recorded")] * 7,
    ("approval.requested", None, "pending"),
    ("approval.decided", "pending", "allowed"),
    ("turn.ended", "working", "idle"),
)
TURNS_EACH = 20
AT_ONCE = 5
DRAWN = """new Promise((done) => {
  const look = () => document.querySelector(".timeline, section[aria-label=Timeline] .empty")
    ? done(performance.now()) : requestAnimationFrame(look);
  look();
})"""


def fill(path, count, seconds):
    """Conversations of twenty turns, five at a time, evenly over the last `seconds`."""
    now = time.time()
    seen = {}
    detail = json.dumps({"label": "shop · codex", "summary": "pytest -q tests/test_cart.py " * 6})

    def rows():
        for number in range(count):
            turn, position = divmod(number, len(TURN))
            who = f"c{turn // (TURNS_EACH * AT_ONCE)}-{turn % AT_ONCE}"
            name, before, after = TURN[position]
            seen[who] = moment = now - seconds * (1 - number / count)
            subject = f"a{turn}" if name.startswith("approval") else who
            yield moment, name, subject, before, after, who, detail

    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executemany(
            "INSERT INTO events VALUES (NULL, ?, 'conversations', ?, ?, ?, ?, 0, 0, ?, ?)", rows()
        )
        database.executemany(
            "INSERT INTO conversations (id, host, agent, session, project, cwd, state, turn, "
            "started, seen, focus, run, halted) VALUES (?1, '', 'codex', ?1, '/srv/shop', "
            "'/srv/shop', 'ended', 20, ?2, ?2, 'Fix the cart', '', 0)",
            seen.items(),
        )


def requests_ms(desk):
    began = time.perf_counter()
    for path in FIRST_VIEW:
        desk.get(path)
    return (time.perf_counter() - began) * 1000


def browser_ms(desk):
    """Until the timeline is drawn. Opening includes the start of a process for the tab."""
    with chromium() as browser:
        page = browser.new_page()
        opened = []
        reloaded = []
        page.goto(link(desk))
        for _ in range(5):
            page.goto("about:blank")
            page.goto(desk.url, wait_until="commit")
            opened.append(page.evaluate(DRAWN))
            page.reload(wait_until="commit")
            reloaded.append(page.evaluate(DRAWN))
    return {
        "opened in Chromium, median": statistics.median(opened),
        "reloaded in Chromium, median": statistics.median(reloaded),
    }


def figures(desk, _):
    for number in range(3):
        desk.ask(f"git push origin fix-{number}")
    found = {"its requests, first after a start": requests_ms(desk)}
    found["its requests, median"] = statistics.median(requests_ms(desk) for _ in range(9))
    return found | (browser_ms(desk) if shutil.which("chromium") else {})


if __name__ == "__main__":
    against_stored_events(__doc__, "first view", fill, figures)
