"""Each fault ends safe, is reported once, and is recovered from when its cause is gone."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from daemon.base.calls import Call
from daemon.base.errors import ConfigError
from daemon.gate.model import Hook, ScriptRequest
from daemon.store.database import Store
from tests.harness import until
from tests.hooks import Agent, outcome, ruling

# The daemon's wall clock, moved by the number of seconds in a file. To a process, that is also
# just what a suspend and resume looks like.
SHIFTED_CLOCK = """
import pathlib, time, datetime, apscheduler.schedulers.base as scheduler
real, shift = time.time, pathlib.Path.home() / "shift"
time.time = lambda: real() + float(shift.read_text() or 0)
class Shifted(datetime.datetime):
    @classmethod
    def now(cls, zone=None):
        return datetime.datetime.fromtimestamp(time.time(), zone)
scheduler.datetime = Shifted
from daemon.cli import main
main()
"""


def shift_clock(desk, seconds):
    (desk.user_home / "shift.new").write_text(str(seconds))
    (desk.user_home / "shift.new").replace(desk.user_home / "shift")
    desk.command = [sys.executable, "-c", SHIFTED_CLOCK, "run"]


@contextlib.contextmanager
def locked(desk):
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@contextlib.contextmanager
def full(desk):
    filler = Path(f"/proc/{desk.process.pid}/root{desk.home}/filler")
    with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    yield
    filler.unlink()


@pytest.mark.parametrize("fault", [locked, pytest.param(full, marks=pytest.mark.needs("unshare"))])
def test_a_database_that_cannot_be_written(desk, phone, fault, tmp_path):
    desk.use_telegram(phone).configure(policy={"ask": ["make *"], "deny": ["npm *"]})
    desk.configure(jobs={"tick": {"every": 1, "run": "true", "sandbox": False}})
    if fault is full:  # the home moves to a small disk that only the daemon has
        script = f"cp -r {desk.home} {tmp_path}/seed && mount -t tmpfs -o size=8m none {desk.home}"
        small = [
            "unshare",
            "-Urm",
            "sh",
            "-c",
            f'{script} && cp {tmp_path}/seed/*.t* {desk.home} && exec "$@"',
            "sh",
        ]
        if subprocess.run(["unshare", "-Urm", "true"]).returncode:
            pytest.skip("needs user namespaces; allow them on this machine")
        desk.configure(server={"port": desk.start().port}).stop()
        desk.command = [*small, *desk.command]
    agent = Agent(desk.start())
    client = agent.spawn("PermissionRequest", "git push")
    approval = desk.wait_pending()
    phone.wait_message("git push", timeout=30)
    with fault(desk):
        until(lambda: desk.http("POST", "/notices", {"text": "x" * 50_000})[0] == 503, 60)
        assert desk.http("POST", f"/approvals/{approval['id']}/decision", {"allow": True})[0] == 503
        told = [
            ruling(Agent(desk, "s2").send("PreToolUse", c)) for c in ("make", "npm i", "pytest")
        ]
        assert told == ["deny", "deny", None]
        phone.tap("Allow")
        assert desk.get("/status")["storeError"] and client.poll() is None
    assert outcome(client) == "allow"
    until(lambda: desk.get("/status")["storeError"] is None, 30)
    runs = desk.get("/jobs")["jobs"][0]["runCount"]
    until(lambda: desk.get("/jobs")["jobs"][0]["runCount"] > runs)
    titles = [notice["title"] for notice in desk.notices() if notice["title"]]
    assert titles == ["The database could not be written for a while"]


async def test_a_read_only_database_refuses_what_would_be_held(bench):
    bench.configure(policy={"judge_all": True})
    bench.core.store.all("PRAGMA query_only = 1")
    call = Call(kind="shell", command="make", cwd="/tmp")
    assert (await bench.core.gate.before_call(bench.speaker, call, Hook())).outcome == "deny"
    assert "readonly" in bench.core.status.section("storeError")


@pytest.mark.parametrize("damage", ["noise", "cut", "foreign", "newer"])
def test_a_database_that_cannot_be_trusted_is_refused_and_left_alone(desk, damage):
    desk.start().stop()
    path = desk.home / "state.db"
    if damage in ("noise", "cut"):
        path.write_bytes(os.urandom(9000) if damage == "noise" else path.read_bytes()[:9000])
    else:
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            db.execute(
                "DROP TABLE versions" if damage == "foreign" else "UPDATE versions SET version = 99"
            )
    before, said = path.read_bytes(), desk.cli("run", status=2).stderr
    assert ("newer release" if damage == "newer" else "damaged") in said and "Traceback" not in said
    assert path.read_bytes() == before


async def test_an_sqlite_that_is_too_old_is_named_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    store = Store(tmp_path / "state.db")
    with pytest.raises(ConfigError, match=r"needs 3\.35"):
        store.prepare()
    await store.close()


def test_a_backup_taken_while_running_can_take_the_place_of_the_database(desk, tmp_path):
    approval = desk.start().ask("git push")
    desk.cli("backup", tmp_path / "copy.db")
    desk.cli("backup", tmp_path / "copy.db", status=1)
    for _ in range(5):
        desk.ask("ls")
    desk.stop()
    shutil.copy(tmp_path / "copy.db", desk.home / "state.db")
    assert desk.start().decide(approval)["status"] == "allowed"
    desk.wait_event("approval.decided", subject=approval["id"])
    numbers = [event["seq"] for event in desk.events()]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))


async def test_a_migration_takes_a_backup_first_and_a_failed_one_changes_nothing(tmp_path):
    store, first = Store(tmp_path / "state.db"), "CREATE TABLE x_a (v); INSERT INTO x_a VALUES (1)"
    store.prepare()
    store.migrate("x", [first])
    with pytest.raises(sqlite3.Error):
        store.migrate("x", [first, "DELETE FROM x_a; nonsense"])
    assert store.value("SELECT v FROM x_a") == 1
    store.migrate("x", [first, "UPDATE x_a SET v = 2"])
    with contextlib.closing(sqlite3.connect(max((tmp_path / "backups").iterdir()))) as copy:
        assert copy.execute("SELECT v FROM x_a").fetchall() == [(1,)]
    with pytest.raises(ConfigError, match="newer"):
        store.migrate("x", [first])
    await store.close()


async def test_retention_deletes_the_old_but_nothing_that_waits(bench):
    core = bench.core
    waiting = core.scripts.ask("Still?", ScriptRequest(timeout=10**9))
    core.approvals.decide(core.scripts.ask("Old?", ScriptRequest()).id, allow=True, by="test")
    core.reports.prompt(bench.speaker, "Old", typed=False)
    newest = core.events.last_seq()
    bench.now += 91 * 86400
    await core.upkeep.sweep_once()
    counts = [
        core.store.value(f"SELECT count(*) FROM {t}")
        for t in ("events", "approvals", "notices", "conversations")
    ]
    assert counts == [1, 1, 1, 0] and core.events.last_seq() == newest
    assert core.approvals.get(waiting.id).status == "pending"


def test_sleep_and_a_clock_that_jumps_either_way(desk):
    shift_clock(desk, 0)
    desk.configure(jobs={"hourly": {"every": "1h", "notify": "tick", "lateness": "2h"}}).start()
    short, long = desk.ask("rm a", timeout="1h"), desk.ask("rm b", timeout="30h")

    def states():
        return [run["state"] for run in reversed(desk.get("/jobs/hourly/runs")["runs"])]

    shift_clock(desk, 10 * 3600 + 60)
    until(lambda: states() == ["missed", "succeeded"], 30)
    assert desk.get(f"/approvals/{short['id']}?wait=20")["status"] == "expired"
    shift_clock(desk, 9 * 3600 + 3000)
    time.sleep(6)  # it looks at the clock every five seconds
    shift_clock(desk, 10 * 3600 + 60)
    time.sleep(6)
    assert states() == ["missed", "succeeded"]
    shift_clock(desk, 11 * 3600 + 60)
    until(lambda: states() == ["missed", "succeeded", "succeeded"], 30)
    assert desk.decide(long)["status"] == "allowed"
    assert len([notice for notice in desk.notices() if "missed" in notice["title"]]) == 1


@pytest.mark.needs("prlimit")
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_processor_time(desk):
    desk.command = ["prlimit", f"--data={512 * 2**20}", "--cpu=30", *desk.command]
    desk.start()
    announced = {"Content-Length": str(2**40)}
    for path in ("/approvals", "/hooks/claude-code"):
        assert desk.http("POST", path, b"{", headers=announced)[0] == 400
        assert desk.http("POST", path, b'{"a":' * 50_000)[0] == 400
    for command in (
        "(" * 15_000 + "ls" + ")" * 15_000,
        "echo " + "{a,b}" * 40,
        "cat " + "<<E " * 5000,
        "ls;" * 10_000,
        "a=x;" + "a=$a$a$a$a;" * 40 + "cat $a",
        "for a in 1 2 3 4 5 6 7 8 9; do " * 12 + "ls" + "; done" * 12,
        "sed '" + "s/[" * 600 + "' x",
        "TOKEN_" * 40_000,
    ):
        asked = desk.ask(command)
        assert asked["status"] == "pending" and "policy failed" not in asked["why"], command[:40]
    assert desk.ask("ls")["status"] == "allowed"
