"""The record of every run, and what the owner hears of it."""

import json
from dataclasses import dataclass
from typing import Any

from daemon.base.clock import Clock, iso
from daemon.base.masking import excerpt, mask
from daemon.base.text import new_id
from daemon.base.wire import Model
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.notices.model import Button, Notice
from daemon.store.database import Row, Store

KEPT_RUNS = 200
FAILURES = ("failed", "timed-out", "interrupted", "blocked")

_COLUMNS = "id, job, action, state, trigger, due, created, started, ended, attempts, exit, reason"


class RunView(Model):
    id: str
    job: str
    state: str
    trigger: str
    due: str | None
    started: str | None
    ended: str | None
    seconds: float | None
    attempts: int
    exit: int | None
    reason: str
    denied: list[str]


@dataclass(frozen=True)
class Ending:
    state: str
    reason: str = ""
    exit: int | None = None
    output: str = ""


class Records:
    def __init__(self, store: Store, events: Events, notices: Notices, clock: Clock) -> None:
        self._store, self._events, self._notices, self._clock = store, events, notices, clock

    def claim(
        self, job: str, action: str, trigger: str, due: float | None, changed: list[str]
    ) -> str | None:
        """The new run's id; None if this occurrence has been claimed before."""
        run = new_id(8)
        with self._store.transaction(durable=True):
            added = self._store.execute(
                "INSERT INTO runs (id, job, action, state, trigger, due, created, changed) "
                "VALUES (?, ?, ?, 'queued', ?, ?, ?, ?) ON CONFLICT (job, due) DO NOTHING",
                (run, job, action, trigger, due, self._clock(), json.dumps(changed)),
            )
            if not added.rowcount:
                return None
            self._events.emit(
                "jobs", "run.queued", run, None, "queued",
                job=job, action=action, trigger=trigger, due=due and iso(due), changed=len(changed),
            )  # fmt: skip
        return run

    def get(self, run: str) -> Row | None:
        return self._store.one("SELECT * FROM runs WHERE id = ?", (run,))

    def unfinished(self) -> list[Row]:
        return self._store.all("SELECT * FROM runs WHERE ended IS NULL ORDER BY created")

    def move(
        self, run: str, state: str, event: str, detail: dict[str, Any], **columns: object
    ) -> Row:
        with self._store.transaction():
            row = self._store.all(f"SELECT {_COLUMNS} FROM runs WHERE id = ?", (run,))[0]
            self._store.update("runs", run, state=state, **columns)
            self._events.emit(
                "jobs",
                event,
                run,
                row["state"],
                state,
                job=row["job"],
                action=row["action"],
                **detail,
            )
        return row

    def start(self, run: str, attempt: int, denied: list[str]) -> None:
        first = {"started": self._clock(), "denied": json.dumps(denied)} if attempt == 1 else {}
        with self._store.transaction():
            detail = {"attempt": attempt, "denied": denied}
            row = self.move(run, "running", "run.started", detail, attempts=attempt, **first)
            if first:
                self._store.execute(
                    "UPDATE jobs SET run_count = run_count + 1 WHERE id = ?", (row["job"],)
                )

    def save_log(self, run: str, masked: str) -> None:
        self._store.update("runs", run, log=masked)

    def end(self, run: str, ending: Ending) -> None:
        now, reason = self._clock(), excerpt(ending.reason, 1000)
        with self._store.transaction():
            started = self._store.value("SELECT started FROM runs WHERE id = ?", (run,))
            detail = {
                "seconds": started and round(now - started, 3),
                "reason": reason,
                "exit": ending.exit,
            }
            row = self.move(
                run,
                ending.state,
                "run.ended",
                detail,
                ended=now,
                exit=ending.exit,
                reason=reason,
                changed="[]",
            )
            if job := self._store.one("SELECT * FROM jobs WHERE id = ?", (row["job"],)):
                self._report(job, run, ending)
            self._store.execute(
                "DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE job = ? "
                f"ORDER BY created DESC LIMIT -1 OFFSET {KEPT_RUNS}) AND ended IS NOT NULL",
                (row["job"],),
            )

    def _report(self, job: Row, run: str, ending: Ending) -> None:
        """Success is quiet. The first failure is told, its repeats are counted on that message."""
        name, failures = job["id"], job["failures"]
        if ending.state in FAILURES:
            key = job["failure_notice"] or f"job-failure:{run}"
            self._store.update("jobs", name, failures=failures + 1, failure_notice=key)
            times = f", {failures + 1} times in a row" if failures else ""
            notice = Notice(
                key=key,
                title=f"Job {name}: {ending.state}{times}",
                text=ending.reason,
                block=mask(ending.output)[-1500:].strip(),
                priority="important",
                buttons=((Button("Run again", "run", name), Button("Pause", "pause", name)),),
            )
            self._notices.post("jobs", notice)
        elif ending.state == "succeeded" and failures:
            self._store.update("jobs", name, failures=0, failure_notice=None)
            title = f"Job {name} has recovered, after {failures} failed run{'s' * (failures > 1)}"
            self._notices.post("jobs", Notice(title=title))

    def history(self, job: str, limit: int) -> list[RunView]:
        """Newest first."""
        sql = f"SELECT {_COLUMNS}, denied FROM runs WHERE job = ? "
        sql += "ORDER BY created DESC, rowid DESC LIMIT ?"
        return [view(row) for row in self._store.all(sql, (job, limit))]

    def last(self, job: str) -> RunView | None:
        sql = f"SELECT {_COLUMNS}, denied FROM runs WHERE job = ? AND ended IS NOT NULL"
        row = self._store.one(f"{sql} ORDER BY created DESC, rowid DESC LIMIT 1", (job,))
        return view(row) if row else None


def view(row: Row) -> RunView:
    times = {name: row[name] and iso(row[name]) for name in ("due", "started", "ended")}
    seconds = round(row["ended"] - row["started"], 3) if row["started"] and row["ended"] else None
    return RunView.model_validate(
        {**row, **times, "seconds": seconds, "denied": json.loads(row["denied"])}
    )
