"""How long the morning report takes with a million events stored, and after many conversations."""

import contextlib
import json
import sqlite3
import statistics
import time

from tests.bench.measure import against_stored_events, options, scratch_desk, timed
from tests.checkouts import Worker, make_project

# The keys of all these events' details in one, which makes each a little larger than in life.
DETAIL = json.dumps(
    {
        "label": "shop · codex",
        "summary": "pytest -q tests/test_cart.py " * 6,
        "way": "allow",
        "run": "",
        "failure": None,
        "reply": "The cart is fixed.",
        "waited": 20,
        "job": "tests",
    }
)
TURN = (
    ("turn.started", "idle", "working"),
    *[(name, None, None) for name in ("call.started", "call.finished", "usage.recorded")] * 7,
    ("approval.requested", None, "pending"),
    ("approval.decided", "pending", "allowed"),
    ("turn.ended", "working", "idle"),
    ("run.ended", "running", "succeeded"),
)


def fill(path, count, seconds):
    """Conversations of twenty turns, evenly over the last `seconds`, with their ledger."""
    now = time.time()

    def rows():
        for number in range(count):
            turn, position = divmod(number, len(TURN))
            yield now - seconds * (1 - number / count), f"c{turn // 20}", *TURN[position], DETAIL

    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executemany(
            "INSERT INTO events VALUES (NULL, ?1, 'bench', ?3, ?2, ?4, ?5, 0, 0, ?2, ?6)", rows()
        )
        database.execute(
            "INSERT INTO ledger SELECT 'codex', hex(randomblob(12)), ts, conversation, '/shop', "
            "'', 'model', 900, 100, 0, 0, 0.01, 0, 0, 0, '{}' "
            "FROM events WHERE event = 'usage.recorded'"
        )


def report_ms(desk, count):
    began = time.perf_counter()
    report = desk.get("/report")
    assert bool(report["finished"]) == bool(report["costUsd"]) == bool(count)
    return (time.perf_counter() - began) * 1000


def figures(desk, count):
    first, *rest = (report_ms(desk, count) for _ in range(10))
    return {"first after a start": first, "median": statistics.median(rest)}


def after_conversations(count):
    """In three projects, each has edited a file from the shell, and has checkpoints to show it."""
    with scratch_desk() as desk:
        projects = [make_project(desk.project.with_name(name)) for name in "abc"]
        desk.start()
        for number in range(count):
            Worker(desk, f"s{number}", cwd=projects[number % 3]).turn(f"echo {number} >> README.md")
        assert all(entry["known"] for entry in desk.get("/report?all")["changes"])
        usual = statistics.median(timed(desk.get, "/report") for _ in range(9))
        whole = timed(desk.get, "/report?all")
        print(
            f"report, {count} conversations that changed a file: {usual:.0f} ms (target 300 ms); "
            f"with --all {whole:.0f} ms"
        )


if __name__ == "__main__":
    against_stored_events(__doc__, "report", fill, figures)
    after_conversations(int(200 * options(__doc__).scale))
