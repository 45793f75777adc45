"""The loop's tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from daemon.plugin import Context, NotFound, excerpt
from sentinels.loop import host_records
from sentinels.loop.model import Ending, Run, RunWarning, Turn
from sentinels.loop.settings import Settings

LISTED = 100
WEEK = 7 * 86400  # how long a drop can be taken back

_TABLES = """
CREATE TABLE loop_runs (id TEXT PRIMARY KEY, ended REAL, state BLOB NOT NULL, diff TEXT);
CREATE INDEX loop_runs_ended ON loop_runs (ended);
CREATE TABLE loop_turns (run TEXT, number INT, state BLOB NOT NULL, PRIMARY KEY (run, number))
"""
# `position` orders the queue. `open` marks a run whose branch is still there, or is being landed.
_BACKLOG = """
ALTER TABLE loop_runs ADD COLUMN position REAL;
ALTER TABLE loop_runs ADD COLUMN open INT NOT NULL DEFAULT 0;
ALTER TABLE loop_runs ADD COLUMN landed REAL;
UPDATE loop_runs SET open = 1
WHERE ended IS NOT NULL AND json_extract(CAST(state AS TEXT), '$.branch') IS NOT NULL;
CREATE INDEX loop_runs_position ON loop_runs (position) WHERE position IS NOT NULL;
CREATE INDEX loop_runs_open ON loop_runs (open) WHERE open
"""
_RUN = TypeAdapter(Run)
_TURN = TypeAdapter(Turn)


class Records:
    """Stores runs and turns. Every read goes to the database, so a rollback leaves nothing."""

    def __init__(self, context: Context[Settings]) -> None:
        context.migrate(_TABLES, host_records.TABLES, _BACKLOG)
        self._store = context.store
        self.hosts = host_records.HostRecords(context)
        self._queue: dict[bytes, Run] = {}  # by what is stored, so a long queue is parsed once

    def add(self, run: Run) -> None:
        self._store.insert("loop_runs", id=run.id, state=_RUN.dump_json(run))

    def get(self, run_id: str) -> Run:
        if run := self.find(run_id):
            return run
        raise NotFound(f"there is no run {excerpt(run_id, 40)!r}")

    def find(self, run_id: str) -> Run | None:
        return next(iter(self._where("id = ?", run_id.strip().lower())), None)

    def change(self, run_id: str, **values: Any) -> Run:
        return self.save(replace(self.get(run_id), **values))

    def save(self, run: Run) -> Run:
        self._store.update(
            "loop_runs",
            run.id,
            ended=run.ended,
            open=bool(run.ended and (run.has_branch or run.landing)),
            landed=run.landed_at,
            state=_RUN.dump_json(run),
            **({} if run.status == "queued" else {"position": None}),
        )
        return run

    def note_findings(self, run_id: str, source: str, warnings: Sequence[RunWarning]) -> Run:
        """Replace the warnings that `source` has worked out."""
        findings = {**self.get(run_id).findings, source: tuple(warnings)}
        return self.change(run_id, findings={key: each for key, each in findings.items() if each})

    def end(self, run_id: str, ending: Ending) -> None:
        """Give the run its ending, unless it has one: the first cause stands."""
        if not self.get(run_id).ending:
            self.change(run_id, ending=ending)

    def unfinished(self) -> list[Run]:
        """Those that have left the queue and not ended."""
        return self._where("ended IS NULL AND position IS NULL")

    def queued(self) -> list[Run]:
        """The next one first."""
        states = self._states("position IS NOT NULL", order="position")
        self._queue = {state: self._parse(state) for state in states}
        return list(self._queue.values())

    def queue_length(self) -> int:
        return int(self._store.value("SELECT count(*) FROM loop_runs WHERE position IS NOT NULL"))

    def place_in_queue(self, run_id: str, place: int | None = None) -> None:
        """Make it the `place`th, counted from 1, or the last."""
        store = self._store
        others = "SELECT position FROM loop_runs WHERE position IS NOT NULL AND id != ?"
        nth = f"{others} ORDER BY position LIMIT 1 OFFSET ?"
        if place and (position := store.value(nth, (run_id, place - 1))):
            shift = "UPDATE loop_runs SET position = position + 1 WHERE position >= ?"
            store.execute(shift, (position,))
        else:
            position = (store.value(f"{others} ORDER BY position DESC LIMIT 1", (run_id,)) or 0) + 1
        store.update("loop_runs", run_id, position=position)

    def open(self) -> list[Run]:
        """Those that have ended and still have a branch, or are being landed. Oldest first."""
        return self._where("open", order="ended")

    def landed(self) -> list[Run]:
        return self._where("landed IS NOT NULL")

    def chain_before(self, run: Run) -> Iterator[Run]:
        """The runs that it comes after, the nearest first."""
        while run.order.after and (earlier := self.find(run.order.after)):
            yield earlier
            run = earlier

    def knows(self, run_id: str) -> bool:
        return bool(self._store.value("SELECT 1 FROM loop_runs WHERE id = ?", (run_id,)))

    def ids(self) -> set[str]:
        return {row[0] for row in self._store.all("SELECT id FROM loop_runs")}

    def latest(self) -> list[Run]:
        """Newest first: every run that has not ended or is open, and the last of the others."""
        newest = f"SELECT rowid FROM loop_runs WHERE ended ORDER BY rowid DESC LIMIT {LISTED}"
        return self._where(f"ended IS NULL OR open OR rowid IN ({newest})")

    def _where(self, test: str, *values: object, order: str = "rowid DESC") -> list[Run]:
        return list(map(self._parse, self._states(test, *values, order=order)))

    def _states(self, test: str, *values: object, order: str) -> list[bytes]:
        sql = f"SELECT state FROM loop_runs WHERE {test} ORDER BY {order}"
        return [row[0] for row in self._store.all(sql, values)]

    def _parse(self, state: bytes) -> Run:
        return self._queue.get(state) or _RUN.validate_json(state)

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

    def forget(self, before: float, now: float) -> None:
        """A run stays while it is open, while a task waits for it, and a week after it landed."""
        awaited = (
            "SELECT coalesce(json_extract(CAST(state AS TEXT), '$.order.after'), '') "
            "FROM loop_runs WHERE ended IS NULL"
        )
        old = (
            "SELECT id FROM loop_runs WHERE ended < ? AND NOT open "
            f"AND coalesce(landed, 0) < ? AND id NOT IN ({awaited})"
        )
        moments = (before, now - WEEK)
        with self._store.transaction():
            self._store.execute(f"DELETE FROM loop_turns WHERE run IN ({old})", moments)
            self._store.execute(f"DELETE FROM loop_runs WHERE id IN ({old})", moments)
            self.hosts.forget(before)
