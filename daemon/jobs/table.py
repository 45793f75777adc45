"""The table of jobs: what is remembered of each across restarts."""

import json
from dataclasses import dataclass
from typing import Any

from daemon.base.clock import Clock
from daemon.jobs.model import Origin
from daemon.store.database import Store


@dataclass(frozen=True, kw_only=True)
class StoredJob:
    origin: Origin
    conversation: str | None  # of the agent that added it
    created: float
    expires: float | None
    paused: bool
    trigger: str  # a fingerprint, by which a change of the trigger is noticed
    anchor: float  # when that trigger was set; `every` counts from here
    cursor: float  # each occurrence up to here has run, or is on record as missed or skipped
    failures: int
    run_count: int


@dataclass(frozen=True, kw_only=True)
class JobCounts:
    total: int
    paused: int
    failing: int


class JobTable:
    """A job that leaves the config is only set aside, since the next save may have it again."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def find(self, name: str) -> StoredJob | None:
        row = self._store.one(
            "SELECT origin, conversation, created, expires, paused, trigger, anchor, cursor, "
            "failures, run_count FROM jobs WHERE id = ? AND removed IS NULL",
            (name,),
        )
        if row is None:
            return None
        values: dict[str, Any] = {**row, "paused": bool(row["paused"])}
        return StoredJob(**values)

    def knows(self, name: str) -> bool:
        """Unlike `find`, it counts a job that is set aside."""
        return bool(self._store.value("SELECT 1 FROM jobs WHERE id = ?", (name,)))

    def origins(self) -> dict[str, Origin]:
        rows = self._store.all("SELECT id, origin FROM jobs WHERE removed IS NULL")
        return {row["id"]: row["origin"] for row in rows}

    def definitions(self) -> list[tuple[str, Origin, object]]:
        """The name, origin and keys of each job that was added by a command or by an agent."""
        rows = self._store.all("SELECT * FROM jobs WHERE definition IS NOT NULL")
        return [(row["id"], row["origin"], json.loads(row["definition"])) for row in rows]

    def counts(self) -> JobCounts:
        ((total, paused, failing),) = self._store.all(
            "SELECT count(*), total(paused), total(failures > 0) FROM jobs WHERE removed IS NULL"
        )
        return JobCounts(total=total, paused=int(paused), failing=int(failing))

    def insert(self, name: str, origin: Origin, **columns: object) -> StoredJob:
        self._store.insert("jobs", id=name, origin=origin, created=self._clock(), **columns)
        stored = self.find(name)
        assert stored is not None
        return stored

    def set_trigger(self, name: str, trigger: str, *, anchor: float, cursor: float) -> None:
        self._store.update("jobs", name, trigger=trigger, anchor=anchor, cursor=cursor)
        self._forget_watched_files(name)

    def set_cursor(self, name: str, cursor: float) -> None:
        self._store.update("jobs", name, cursor=cursor)

    def rewind_cursors(self) -> None:
        """Bring the cursors that lie in the future back to now."""
        self._store.execute("UPDATE jobs SET cursor = min(cursor, ?)", (self._clock(),))

    def set_paused(self, name: str, paused: bool) -> None:
        """The cursor moves too, so that nothing is owed for the time of a pause."""
        self._store.update("jobs", name, paused=paused, cursor=self._clock())

    def set_aside(self, name: str) -> None:
        self._store.update("jobs", name, removed=self._clock())

    def bring_back(self, name: str) -> bool:
        """True if the job had been set aside. Its pause, counts and snapshot hold again."""
        sql = "UPDATE jobs SET removed = NULL WHERE id = ? AND removed IS NOT NULL"
        return bool(self._store.execute(sql, (name,)).rowcount)

    def delete(self, name: str) -> None:
        self._store.execute("DELETE FROM jobs WHERE id = ?", (name,))
        self._forget_watched_files(name)

    def _forget_watched_files(self, name: str) -> None:
        self._store.execute("DELETE FROM job_trees WHERE job = ?", (name,))
