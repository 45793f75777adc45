"""How long the page takes to open: a long conversation, a large diff, and its first view."""

import contextlib
import json
import shutil
import sqlite3
import statistics
import time

from tests.bench.accounts import make_conversation
from tests.bench.calls import Requests
from tests.bench.measure import against_stored_events, options, scratch_desk
from tests.checkouts import Worker
from tests.e2e.page import PHONE, chromium, link
from tests.sentinels.loop.stage import Stage, repository

FIRST_VIEW = (
    "/",
    "/web/desk",
    "/status",
    "/approvals?status=pending",
    "/notices?hours=72",
    "/jobs",
    "/web/timeline?hours=12",
    "/conversations?limit=200",
    "/web/failures",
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
TIMELINE = ".timeline, section[aria-label=Timeline] .empty"
DRAWN = """(selector) => new Promise((done) => {
  const look = () => document.querySelector(selector)
    ? done(performance.now()) : requestAnimationFrame(look);
  look();
})"""
# A task that is set in a frame runs once that frame is laid out and painted.
PAINTED = f"""async (selector) => {{
  await ({DRAWN})(selector);
  await new Promise((done) => setTimeout(done));
  return performance.now();
}}"""
ROUNDS = 9
SOURCE = "".join(f"def step_{n}(cart):\n    return cart.total * {n}\n\n" for n in range(40))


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
            opened.append(page.evaluate(DRAWN, TIMELINE))
            page.reload(wait_until="commit")
            reloaded.append(page.evaluate(DRAWN, TIMELINE))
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


def large_views(desk, calls, files):
    """For each, the address to open in each round, and what shows that it is drawn."""
    stage = Stage(desk)
    repository(desk.project, **{f"part_{number}.py": SOURCE for number in range(files)})
    requests = Requests(desk.start())
    Worker(desk, "empty").send("SessionStart")
    make_conversation(requests, "one-turn", 1, calls)
    make_conversation(requests, "many-turns", calls // 4, 4)
    edit = "sed -i '/^def step_.*7(/s/:.*/: # {}/' part_*.py"
    stage.script({"run": edit.format(0), "reply": "MARKER"})
    run = stage.wait(stage.add())["runId"]
    # Each round has a diff of its own, so that none has been asked for before.
    for number in range(ROUNDS):
        Worker(desk, f"edits-{number}").turn(edit.format(number))
    last_file = f".diff > li:nth-child({min(files, 200)})"
    return {
        "an empty view": ("agents/empty", ".conversation"),
        f"{calls:,} calls in one turn": ("agents/one-turn", ".call"),
        f"{calls:,} calls in {calls // 4:,} turns": ("agents/many-turns", ".call"),
        f"a run's diff of {files:,} files": (f"loops/{run}", last_file),
        f"a conversation's diff of {files:,} files": ("changes/edits-{}", last_file),
    }


def time_large_views(scale):
    """From a reload at the view's address until it is painted, at a phone's size."""
    with scratch_desk() as desk, chromium() as browser:
        views = large_views(desk, int(10_000 * scale), int(200 * scale))
        page = browser.new_context(**PHONE).new_page()
        page.goto(link(desk))
        times = {name: [] for name in views}
        for number in range(ROUNDS):
            for name, (address, selector) in views.items():
                page.evaluate(
                    "(to) => history.replaceState(null, '', to)", f"/#{address.format(number)}"
                )
                page.reload(wait_until="commit")
                times[name].append(page.evaluate(PAINTED, selector))
                page.wait_for_timeout(300)
    empty = statistics.median(times.pop("an empty view"))
    for name, found in times.items():
        figure = statistics.median(found)
        ratio = f"{figure / empty:.2f} times an empty view's {empty:.0f} ms"
        print(f"{name}: {figure:.0f} ms, {ratio} (target: 2 times)")


if __name__ == "__main__":
    if shutil.which("chromium"):
        time_large_views(options(__doc__).scale)
    against_stored_events(__doc__, "first view", fill, figures)
