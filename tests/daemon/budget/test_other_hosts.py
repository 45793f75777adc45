"""The installed hook client reports a transcript to a real hub."""

import json
import time

import pytest

from bridges.agents.claude_code.usage import TRANSCRIPT
from daemon.usage_client import read_piece
from tests.daemon.budget.rows import append, reply, total
from tests.harness import Desk, free_port, until
from tests.hooks import Agent, outcome


@pytest.fixture
def laptop(desk, tmp_path):
    desk.configure(server={"port": free_port()}, budget={"daily_usd": 5}).start()
    laptop = Desk(tmp_path / "laptop")
    laptop.secret = desk.cli("token", "add", "laptop").stdout.strip()
    laptop.cli("attach", "claude-code", "--hub", desk.url, stdin=laptop.secret)
    yield laptop
    laptop.cli("detach")


def hook(desk, laptop, session, event="Stop"):
    path = str(laptop.project / f"{session}.jsonl")
    return Agent(desk, session).spawn(event, home=laptop.home, transcript_path=path)


def wait_for_cents(desk, cents):
    until(lambda: round(desk.get("/cost")["today"]["usd"] * 100, 6) == cents, 60, f"{cents} cents")


def test_it_counts_against_the_hubs_ceiling_with_subagents_and_a_late_total(desk, laptop):
    now = time.time()
    path = laptop.project / "s1.jsonl"
    append(path, *(reply(f"m{n}", 1000, now, text="x" * 9000) for n in range(250)))
    append(laptop.project / "s1/subagents/agent-1.jsonl", reply("sub", 200_000, now))
    outcome(hook(desk, laptop, "s1", "SessionEnd"))
    append(path, total(500_000, now))
    wait_for_cents(desk, 500)
    assert desk.get("/cost")["unseenHosts"] == []
    desk.cli("away")
    link = Agent(desk, "s2", token=laptop.secret).open("PreToolUse", "ls")
    held = desk.wait_pending()
    assert "daily_usd" in held["why"]
    desk.decide(held, allow=False)
    assert outcome(link) == "deny"


def test_a_session_that_ends_while_the_hub_is_down_is_made_up_for(desk, laptop):
    now = time.time()
    append(laptop.project / "s1.jsonl", reply("a", 1000, now))
    outcome(hook(desk, laptop, "s1"))
    wait_for_cents(desk, 1)
    desk.kill()
    append(laptop.project / "s1.jsonl", reply("b", 2000, now), total(4000, now))
    outcome(hook(desk, laptop, "s1", "SessionEnd"))
    desk.start()
    wait_for_cents(desk, 4)
    until(lambda: not list(laptop.home.glob("unreported/*.json")), 30)
    assert desk.get("/cost")["today"]["tokens"] == 4000


def test_a_piece_is_taken_only_in_its_turn_and_a_reply_only_once(desk, laptop):
    def send(start, end, key, inode=1, token=laptop.secret):
        rows = [reply(key, 1000, time.time()), {"type": "assistant"}]
        piece = {"path": "/s.jsonl", "inode": inode, "size": 99, "start": start, "end": end}
        body = {"session": "s", "pieces": [piece | {"rows": rows}]}
        return desk.post("/hooks/claude-code/usage", body, token=token)["positions"]

    assert send(0, 10, "a") == send(0, 10, "replayed") == send(20, 30, "early") == [10]
    assert send(10, 20, "b") == [20]
    assert send(0, 10, "a", inode=2) == [10]  # the file was replaced by a copy
    assert send(0, 5, "c", token=desk.cli("token", "add", "other").stdout.strip()) == [5]
    assert desk.query("SELECT key FROM ledger ORDER BY key") == [("a",), ("b",), ("c",)]


def test_no_text_is_sent(tmp_path):
    result = {"query": "private", "results": ["private"], "searchCount": 1, "durationSeconds": 1}
    append(
        path := tmp_path / "s.jsonl",
        reply("a", 1000, 0, text="private", cwd="/private"),
        {"type": "user", "message": {"content": "private"}, "toolUseResult": result},
        {"type": "user", "message": "private", "toolUseResult": {"usage": "private"}},
    )
    rows, end = read_piece(str(path), 0, TRANSCRIPT.needles, TRANSCRIPT.fields)
    assert len(rows) == 3 and end == path.stat().st_size and "private" not in json.dumps(rows)
