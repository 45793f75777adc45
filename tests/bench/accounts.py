"""Opening a long conversation among a million other events, and what the indexes cost a call."""

import contextlib
import json
import sqlite3
import statistics
import time

from tests.bench.calls import Requests
from tests.bench.measure import catch_up, exchange, options, scratch_desk, start_ms, timed
from tests.hooks import Agent

INDEXES = ("events_by_conversation", "events_by_turn", "events_by_call")


def make_conversation(requests, session, turns, calls):
    agent = Agent(requests.desk, session, cwd="/")
    for _ in range(turns):
        agent.send("UserPromptSubmit", prompt="Go on")
        for number in range(calls):
            for event in ("PreToolUse", "PostToolUse"):
                hook = requests.hook(session, event, f"ls {number}", tool_use_id="a", cwd="/")
                exchange(requests.port, hook)
        agent.send("Stop", last_assistant_message="Done. " * 200)


def add_the_rest(desk, events):
    """Other conversations' calls, and a reply of the model for each call of those made here."""
    detail = json.dumps({"call": 0, "kind": "shell", "summary": "git status"}).replace("0", "%d")
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as db, db:
        db.execute(
            "INSERT INTO ledger (agent, key, at, conversation, project, run, model, input, output, "
            "cache_read, cache_write, usd, guessed) SELECT 'claude-code', seq, ts, conversation, "
            "'', '', 'model', 1, 1, 0, 0, 0.01, 0 FROM events WHERE event = 'call.started'"
        )
        names, now = ("call.started", "call.finished"), time.time()
        db.executemany(
            "INSERT INTO events VALUES (NULL, ?, 'conversations', ?, NULL, NULL, NULL, 0, 0, ?, ?)",
            (
                (now, names[n % 2], f"c{n // 1000}", detail % (10**6 + n // 2))
                for n in range(events)
            ),
        )
    catch_up(desk)


def call_ms(desk, session):
    """An announcement and its result."""
    requests = Requests(desk)
    events = ("PreToolUse", "PostToolUse")
    hooks = [requests.hook(session, event, "ls", tool_use_id="a", cwd="/") for event in events]
    times = [timed(lambda: [exchange(desk.port, hook) for hook in hooks]) for _ in range(1500)]
    return statistics.median(times)


def main():
    scale = options(__doc__).scale
    calls = int(10_000 * scale)
    shapes = {
        "tiny": (1, 3),
        "one-page": (5, 20),
        "one-turn": (1, calls),
        "many-turns": (calls // 4, 4),
    }
    with scratch_desk() as desk:
        requests = Requests(desk.start())
        for session, shape in shapes.items():
            make_conversation(requests, session, *shape)
        desk.stop()
        add_the_rest(desk, int(10**6 * scale))
        start_ms(desk)
        for path in ("", *(f"/{session}" for session in shapes), "/many-turns/turns/2"):
            times = [timed(desk.get, f"/conversations{path}") for _ in range(200)]
            print(f"GET /conversations{path}: {statistics.median(times):.1f} ms")
        print(f"a call with the indexes: {call_ms(desk, 'with'):.3f} ms")
        with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as db:
            desk.stop()
            db.executescript("".join(f"DROP INDEX {name};" for name in INDEXES))
        start_ms(desk)
        print(f"a call without them: {call_ms(desk, 'without'):.3f} ms")


if __name__ == "__main__":
    main()
