"""The loop's tables."""

from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from daemon.plugin import Context, NotFound, excerpt
from sentinels.loop import host_records
from sentinels.loop.model import Ending, Run, Turn
from sentinels.loop.settings import Settings

LISTED = 100

_TABLES = """
CREATE TABLE loop_runs (id TEXT PRIMARY KEY, ended REAL, state BLOB NOT NULL, diff TEXT);
CREATE INDEX loop_runs_ended ON loop_runs (ended);
CREATE TABLE loop_turns (run TEXT, number INT, state BLOB NOT NULL, PRIMARY KEY (run, number))
"""
_RUN = TypeAdapter(Run)
_TURN = TypeAdapter(Turn)


class Records:
    """Stores runs and turns. It caches none, so a rolled-back transaction leaves nothing behind."""

    def __init__(self, context: Context[Settings]) -> None:
        context.migrate(_TABLES, host_records.TABLES)
        self._store = context.store
        self.hosts = host_records.HostRecords(context)

    def add(self, run: Run) -> None:
        self._store.insert("loop_runs", id=run.id, state=_RUN.dump_json(run))

    def get(self, run_id: str) -> Run:
        found = self._where("id = ?", run_id.strip().lower())
        if not found:
            raise NotFound(f"there is no run {excerpt(run_id, 40)!r}")
        return found[0]

    def change(self, run_id: str, **values: Any) -> Run:
        run = replace(self.get(run_id), **values)
        self._store.update("loop_runs", run.id, ended=run.ended, state=_RUN.dump_json(run))
        return run

    def end(self, run_id: str, ending: Ending) -> None:
        """Give the run its ending, unless it has one: the first cause stands."""
        if not self.get(run_id).ending:
            self.change(run_id, ending=ending)

    def unfinished(self) -> list[Run]:
        return self._where("ended IS NULL")

    def knows(self, run_id: str) -> bool:
        return bool(self._store.value("SELECT 1 FROM loop_runs WHERE id = ?", (run_id,)))

    def latest(self) -> list[Run]:
        """Newest first: every run that has not ended, and the last of those that have."""
        newest = f"SELECT rowid FROM loop_runs ORDER BY rowid DESC LIMIT {LISTED}"
        return self._where(f"ended IS NULL OR rowid IN ({newest})")

    def _where(self, test: str, *values: object) -> list[Run]:
        sql = f"SELECT state FROM loop_runs WHERE {test} ORDER BY rowid DESC"
        return [_RUN.validate_json(row[0]) for row in self._store.all(sql, values)]

    def save_turn(self, run_id: str, turn: Turn) -> None:
        row = (run_id, turn.number, _TURN.dump_json(turn))
        self._store.execute("REPLACE INTO loop_turns VALUES (?, ?, ?)", row)

    def turns(self, run_id: str, last: int = -1) -> list[Turn]:
        """Oldest first: all of the run's turns, or only the `last` few."""
        sql = "SELECT state FROM loop_turns WHERE run = ? ORDER BY number DESC LIMIT ?"
        newest_first = self._store.all(sql, (run_id, last))
        return [_TURN.validate_json(row[0]) for row in reversed(newest_first)]

    def save_diff(self, run_id: str, diff: str) -> None:
        self._store.update("loop_runs", run_id, diff=diff)

    def diff(self, run_id: str) -> str:
        return self._store.value("SELECT diff FROM loop_runs WHERE id = ?", (run_id,)) or ""

    def forget(self, before: float) -> None:
        with self._store.transaction():
            old = "SELECT id FROM loop_runs WHERE ended < ?"
            self._store.execute(f"DELETE FROM loop_turns WHERE run IN ({old})", (before,))
            self._store.execute("DELETE FROM loop_runs WHERE ended < ?", (before,))
            self.hosts.forget(before)
