"""What each release stored must open, whole, in this one."""

import contextlib
import shutil
import sqlite3
import time
from pathlib import Path

import pytest

from tests.checkouts import Worker, make_project, tree
from tests.daemon.budget.rows import MODEL, append, reply
from tests.harness import until
from tests.hooks import Agent


@pytest.mark.parametrize(
    "stored", sorted(Path(__file__).parent.glob("*/state.sql")), ids=lambda p: p.parent.name
)
def test_a_stored_home_opens(desk, stored):
    shutil.copy(stored.with_name("config.toml"), desk.home)
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as db:
        db.executescript(stored.read_text())
        last = db.execute("SELECT max(seq) FROM events").fetchone()[0]
    desk.env["NIGHTDESK_SERVER__PORT"] = "0"
    desk.start()
    assert [flag["error"] for flag in desk.get("/status")["flags"].values() if flag["error"]] == []
    (waiting,) = desk.pending()
    assert waiting["command"] == "git push"
    ((allow,),) = desk.query(
        "SELECT token FROM buttons WHERE ref = ? AND action = 'allow'", waiting["id"]
    )
    desk.post(f"/buttons/{allow}")
    assert desk.get(f"/approvals/{waiting['id']}")["status"] == "allowed"
    assert desk.ask("npm install", cwd="/srv/shop")["status"] == "allowed"
    assert {job["name"]: job["runCount"] for job in desk.get("/jobs")["jobs"]} == {
        "added": 0,
        "greet": 1,
    }
    assert [token["name"] for token in desk.get("/tokens")["tokens"]] == ["laptop"]
    assert [rule["by"] for rule in desk.get("/rules")["rules"]] == ["api"]
    assert desk.post("/mailbox/query?sinceMs=0", {"to": "b"})["data"][0]["body"] == "kept"
    assert "Retry uploads" in desk.cli("export", "s1").stdout
    ((who,),) = desk.query("SELECT id FROM conversations WHERE session = 's1'")
    assert "Retry uploads" in str(desk.get(f"/conversations/{who}"))
    assert "Retry uploads" in desk.cli("show", "s1").stdout
    desk.cli("agents")
    assert until(desk.events)[0]["seq"] == last + 1


def test_usage_that_the_first_release_stored_stays_and_counts_once(desk):
    now, path = time.time(), desk.project / "s1.jsonl"
    append(path, reply("old", 1000, now), reply("new", 2000, now))
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as db, db:
        db.executescript((Path(__file__).parent / "0.1.0/state.sql").read_text())
        old = ("claude-code", "old", now, "c", "/srv/shop", "", MODEL, 1, 1000, 3, 4, 0.075, 1)
        db.execute(f"INSERT INTO ledger VALUES ({', '.join('?' * len(old))})", old)
    desk.start()
    Agent(desk).send("Stop", transcript_path=str(path))
    until(lambda: desk.get("/cost")["today"]["tokens"] == 3008, 60)
    assert desk.query("SELECT * FROM ledger WHERE key = 'old'") == [(*old, 0, 0, "{}")]
    assert desk.get("/cost")["today"]["usd"] == pytest.approx(0.095)


def test_a_conversation_from_before_checkpoints_can_be_undone_from_its_next_turn_on(desk):
    before = tree(make_project(desk.project))
    stored = Path(__file__).parent / "0.1.0"
    shutil.copy(stored / "config.toml", desk.home)
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as db:
        db.executescript((stored / "state.sql").read_text().replace("/srv/shop", str(desk.project)))
    desk.env["NIGHTDESK_SERVER__PORT"] = "0"
    agent = Worker(desk.start())
    for command in ("changes", "undo"):
        assert "has no checkpoints: none were taken" in desk.cli(command, "s1", status=1).stderr

    agent.turn("echo gone > NOTES.md")
    assert "turn 1 of" in desk.cli("undo", "s1", "--turn", 1, status=1).stderr
    assert "earlier turns have no checkpoints" in desk.cli("undo", "s1").stdout
    assert tree(desk.project) == before
