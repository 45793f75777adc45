"""The record of every run, and what the owner hears of it."""

import json
from dataclasses import KW_ONLY, asdict, dataclass, replace
from typing import Literal

from daemon.base.clock import Clock, iso
from daemon.base.masking import excerpt, mask
from daemon.base.text import new_id
from daemon.base.wire import Model
from daemon.events.kinds import (
    RunEnded,
    RunEvent,
    RunQueued,
    RunRetrying,
    RunStarted,
    RunSubmitted,
    RunWaiting,
)
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.notices.model import Button, Notice
from daemon.store.database import Row, Store

KEPT_RUNS = 200
FAILURES = ("failed", "timed-out", "interrupted", "blocked")

_VIEWED = "id, job, state, trigger, created, due, started, ended, attempts, exit, reason, denied"
_NEWEST_FIRST = "ORDER BY created DESC, rowid DESC"


class RunView(Model):
    id: str
    job: str
    state: str
    trigger: str
    created: str
    due: str | None
    started: str | None
    ended: str | None
    seconds: float | None
    attempts: int
    exit: int | None
    reason: str
    denied: list[str]


Result = Literal[
    "succeeded",
    "failed",
    "timed-out",
    "interrupted",
    "blocked",
    "held",
    "skipped",
    "missed",
    "cancelled",
]


@dataclass(frozen=True)
class Ending:
    """How a run, or one attempt of it, came out."""

    state: Result
    reason: str = ""
    _: KW_ONLY
    exit: int | None = None
    output: str = ""  # its end is quoted in the notice of a failure
    summary: str = ""  # more for the notice of a failure
    buttons: tuple[Button, ...] = ()  # likewise for that notice


@dataclass(frozen=True, kw_only=True)
class Ticket:
    """One attempt's work, which a plug-in keeps, with all that it takes to follow it."""

    id: str  # the plug-in's own name for the work
    plugin: str
    job: str
    action: str
    attempt: int
    timeout: float | None


@dataclass(frozen=True, kw_only=True)
class StoredRun:
    """What is needed to carry a run on, also after a restart."""

    id: str
    job: str
    due: float | None
    changed: tuple[str, ...]
    approval: str | None
    started: float | None
    log: str
    ticket: Ticket | None

    @classmethod
    def from_row(cls, row: Row) -> "StoredRun":
        return cls(
            id=row["id"],
            job=row["job"],
            due=row["due"],
            changed=tuple(json.loads(row["changed"])),
            approval=row["approval"],
            started=row["started"],
            log=row["log"],
            ticket=Ticket(**json.loads(row["ticket"])) if row["ticket"] else None,
        )


class Records:
    """The table of runs. Each change of a run's state is stored together with its event.

    A run is `queued`, perhaps `waiting` for an approval, then `running` and `retrying` by turns,
    until it ends with a `Result`. It is `queued` again while its work waits in a plug-in's queue.
    """

    def __init__(self, store: Store, events: Events, notices: Notices, clock: Clock) -> None:
        self._store = store
        self._events = events
        self._notices = notices
        self._clock = clock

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
            queued = RunQueued(
                job=job,
                action=action,
                trigger=trigger,
                due=iso(due) if due else None,
                changed=len(changed),
            )
            self._events.emit("jobs", queued, run, None, "queued")
        return run

    def find(self, run: str) -> StoredRun | None:
        row = self._store.one("SELECT * FROM runs WHERE id = ?", (run,))
        return StoredRun.from_row(row) if row else None

    def view(self, run: str) -> RunView | None:
        row = self._store.one(f"SELECT {_VIEWED} FROM runs WHERE id = ?", (run,))
        return _view(row) if row else None

    def unfinished(self) -> list[StoredRun]:
        rows = self._store.all("SELECT * FROM runs WHERE ended IS NULL ORDER BY created")
        return [StoredRun.from_row(row) for row in rows]

    def wait_for_approval(self, run: str, approval: str) -> None:
        self._move(run, "waiting", RunWaiting(approval=approval), approval=approval)

    def submitted(self, run: str, ticket: Ticket) -> None:
        self._move(run, "queued", RunSubmitted(ticket=ticket.id), ticket=json.dumps(asdict(ticket)))

    def start(self, run: str, attempt: int, denied: list[str], *, at: float | None = None) -> None:
        """An attempt that is on record already is left as it is."""
        if self._store.value("SELECT attempts FROM runs WHERE id = ?", (run,)) >= attempt:
            return
        started = RunStarted(attempt=attempt, denied=tuple(denied))
        with self._store.transaction():
            job = self._move(run, "running", started, attempts=attempt)
            if attempt == 1:
                moment = at or self._clock()
                self._store.update("runs", run, started=moment, denied=json.dumps(denied))
                self._store.execute(
                    "UPDATE jobs SET run_count = run_count + 1 WHERE id = ?", (job,)
                )

    def retry(self, run: str, reason: str, pause: float) -> None:
        self._move(run, "retrying", RunRetrying(reason=reason, pause=pause))

    def save_log(self, run: str, masked: str) -> None:
        self._store.update("runs", run, log=masked)

    def end(self, run: str, ending: Ending) -> None:
        now = self._clock()
        reason = excerpt(ending.reason, 1000)
        with self._store.transaction():
            started = self._store.value("SELECT started FROM runs WHERE id = ?", (run,))
            seconds = round(now - started, 3) if started else None
            job = self._move(
                run,
                ending.state,
                RunEnded(seconds=seconds, reason=reason, exit=ending.exit),
                ended=now,
                exit=ending.exit,
                reason=reason,
                changed="[]",  # it can be large, and only a run that has yet to end needs it
            )
            self._report(job, run, ending)
            self._store.execute(
                "DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE job = ? "
                f"ORDER BY created DESC LIMIT -1 OFFSET {KEPT_RUNS}) AND ended IS NOT NULL",
                (job,),
            )

    def _move(self, run: str, state: str, event: RunEvent, **columns: object) -> str:
        """Store the new state, and emit the event with its job. Returns the job's name."""
        with self._store.transaction():
            row = self._store.all("SELECT job, action, state FROM runs WHERE id = ?", (run,))[0]
            self._store.update("runs", run, state=state, **columns)
            event = replace(event, job=row["job"], action=row["action"])
            self._events.emit("jobs", event, run, row["state"], state)
        return event.job

    def _report(self, job: str, run: str, ending: Ending) -> None:
        """Success is quiet. The first failure is told, its repeats are counted on that message."""
        row = self._store.one("SELECT failures, failure_notice FROM jobs WHERE id = ?", (job,))
        if row is None:
            return  # the job was removed during the run
        failures = row["failures"]
        if ending.state in FAILURES:
            key = row["failure_notice"] or f"job-failure:{run}"
            self._store.update("jobs", job, failures=failures + 1, failure_notice=key)
            times = f", {failures + 1} times in a row" if failures else ""
            own = (Button("Run again", "run", job), Button("Pause", "pause", job))
            notice = Notice(
                key=key,
                title=f"Job {job}: {ending.state}{times}",
                text="\n".join(filter(None, (ending.reason, ending.summary))),
                block=mask(ending.output)[-1500:].strip(),
                priority="important",
                buttons=(ending.buttons, own) if ending.buttons else (own,),
            )
            self._notices.post("jobs", notice)
        elif ending.state == "succeeded" and failures:
            self._store.update("jobs", job, failures=0, failure_notice=None)
            runs = "run" if failures == 1 else "runs"
            title = f"Job {job} has recovered, after {failures} failed {runs}"
            self._notices.post("jobs", Notice(title=title))

    def history(self, job: str, limit: int) -> list[RunView]:
        """Newest first."""
        sql = f"SELECT {_VIEWED} FROM runs WHERE job = ? {_NEWEST_FIRST} LIMIT ?"
        return [_view(row) for row in self._store.all(sql, (job, limit))]

    def last(self, job: str) -> RunView | None:
        sql = f"SELECT {_VIEWED} FROM runs WHERE job = ? AND ended IS NOT NULL"
        row = self._store.one(f"{sql} {_NEWEST_FIRST} LIMIT 1", (job,))
        return _view(row) if row else None

    def last_failure(self, job: str) -> RunView | None:
        sql = f"SELECT {_VIEWED} FROM runs WHERE job = ? AND state IN {FAILURES}"
        row = self._store.one(f"{sql} {_NEWEST_FIRST} LIMIT 1", (job,))
        return _view(row) if row else None


def _view(row: Row) -> RunView:
    times = {name: row[name] and iso(row[name]) for name in ("created", "due", "started", "ended")}
    seconds = round(row["ended"] - row["started"], 3) if row["started"] and row["ended"] else None
    return RunView.model_validate(
        {**row, **times, "seconds": seconds, "denied": json.loads(row["denied"])}
    )
