import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.harness import until
from tests.hooks import Agent


def locked(desk):
    """The names of the database's files on which the daemon holds a lock."""
    held = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
    inodes = {int(words[-3].split(":")[2]) for words in held if words[-4] == str(desk.process.pid)}
    return {path.name for path in desk.home.glob("state.db*") if path.stat().st_ino in inodes}


@pytest.mark.skipif(not os.path.exists("/proc/locks"), reason="needs Linux, to see locks")
def test_no_file_that_others_name_drops_the_databases_locks(desk):
    desk.start()
    for name in ("state.db", "state.db-shm", "state.db-wal"):
        (desk.project / f"soft-{name}.jsonl").symlink_to(desk.home / name)
        (desk.project / f"hard-{name}.jsonl").hardlink_to(desk.home / name)
    (desk.project / ".gitignore").symlink_to(desk.home / "state.db")
    watch = {"watch": ["**"], "notify": "changed", "debounce": 0.1}
    folders = {"home": desk.home, "links": desk.project}
    desk.reconfigure(jobs={name: watch | {"cwd": str(cwd)} for name, cwd in folders.items()})
    until(lambda: len(desk.query("SELECT 1 FROM job_trees")) == 2)
    for number, link in enumerate(desk.project.glob("*-state.db*")):
        Agent(desk, f"s{number}").send("Stop", transcript_path=str(link))
    until(lambda: "a transcript cannot be read" in desk.output.read_text())
    assert locked(desk) == {"state.db", "state.db-shm"}

    # A program that takes itself for the last user deletes the write-ahead log as it leaves.
    with closing(sqlite3.connect(desk.home / "state.db")) as other:
        other.execute("SELECT * FROM facts").fetchall()
    asked = desk.ask("git push")
    assert desk.get("/jobs/home/runs")["runs"] == []  # its own records set no watch off
    desk.kill()
    assert [approval["id"] for approval in desk.start().pending()] == [asked["id"]]
