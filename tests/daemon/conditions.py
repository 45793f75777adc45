"""Conditions that a test puts a real daemon in: a moved clock, a bad disk, money spent."""

import contextlib
import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from tests.hooks import Agent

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
    """Another program holds the database's write lock."""
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def move_to_small_disk(desk, seed):
    """From its next start on, the daemon's home is on a disk of 8 MB that only it has."""
    if subprocess.run(["unshare", "-Urm", "true"]).returncode:
        pytest.skip("needs user namespaces; allow them on this machine")
    # The test will not see the new endpoint file, so the port must stay as it is.
    desk.configure(server={"port": desk.start().port}).stop()
    steps = [
        f"cp -r {desk.home} {seed}",
        f"mount -t tmpfs -o size=8m none {desk.home}",
        f"cp {seed}/*.t* {desk.home}",
        'exec "$@"',
    ]
    desk.command = ["unshare", "-Urm", "sh", "-c", " && ".join(steps), "sh", *desk.command]


@contextlib.contextmanager
def full(desk):
    """No room is left on the disk. Call `move_to_small_disk` first."""
    filler = Path(f"/proc/{desk.process.pid}/root{desk.home}/filler")
    with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    yield
    filler.unlink()


def spend(desk, session, usd):
    """A transcript with one reply of this price, and the hook that makes the daemon read it."""
    desk.reconfigure(budget={"prices": {"priced": {"input": usd, "output": 0}}})
    message = {"id": f"msg_{session}", "model": "priced", "usage": {"input_tokens": 10**6}}
    path = desk.user_home / f"{session}.jsonl"
    path.write_text(json.dumps({"type": "assistant", "message": message}) + "\n")
    Agent(desk, session).send("SessionStart", transcript_path=str(path))
    desk.wait_event("usage.recorded")
