"""The set of jobs: loading them, and arming and disarming their triggers."""

import asyncio
import itertools
import json
import sqlite3
from collections.abc import Awaitable
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from daemon.base.clock import Bell, iso
from daemon.base.errors import ConfigError, Invalid, NotFound, Refusal
from daemon.base.masking import mask
from daemon.base.text import did_you_mean, fingerprint, span
from daemon.jobs.actions import Actions
from daemon.jobs.model import Job, JobView, Origin
from daemon.jobs.records import Ending, Records
from daemon.jobs.runner import Runner
from daemon.jobs.spec import JobSpec, read_job
from daemon.jobs.triggers.schedule import owed
from daemon.notices.model import Button, Notice
from daemon.store.database import Row

if TYPE_CHECKING:
    from daemon.jobs.triggers.timers import Timers
    from daemon.runtime.wiring import Core

MOST_JOBS = 20_000
MOST_UNHEARD = 10


class Jobs:
    def __init__(self, core: "Core") -> None:
        self._core, self._store, self._clock = core, core.store, core.clock
        self.records = Records(core.store, core.events, core.notices, core.clock)
        self.actions = Actions(core.sandbox, core.registry, core.notices, core.inbox, core.live)
        self.runner = Runner(
            core.store, self.records, self.actions, core.scripts, core.approvals, core.desk,
            core.env_files, core.workers, core.live, core.clock,
            lambda job: self.set_paused(job.name, True, "policy"),
        )  # fmt: skip
        self._jobs: dict[str, Job] = {}
        self._sources: dict[str, object] = {}
        self.errors: dict[str, str] = {}
        self._watchers: dict[str, asyncio.Task[None]] = {}
        self._timers: Timers | None = None
        self._changed = Bell(core.clock)

    def start(self) -> None:
        """Load the jobs, and deal with the runs that the last process left open."""
        with self._store.transaction():
            for row in self._store.all("SELECT * FROM jobs WHERE definition IS NOT NULL"):
                self._load(row["id"], row["origin"], json.loads(row["definition"]))
            self._load_config()
        for run in self.records.unfinished():
            job = self._jobs.get(run["job"])
            if run["started"]:
                self.records.end(
                    run["id"],
                    Ending("interrupted", "the daemon died during the run", output=run["log"]),
                )
            elif job is None:
                self.records.end(run["id"], Ending("cancelled", "its job is gone"))
            elif (
                run["due"]
                and not run["approval"]
                and self._clock() - run["due"] > job.spec.lateness
            ):
                self._missed(job, run["id"], run["due"])
            else:
                self.runner.begin(job, run["id"])

    async def reload(self) -> None:
        with self._store.transaction():
            self._load_config()
        self.runner.freed.ring()

    async def close(self) -> None:
        if self._timers:
            self._timers.close()
        for task in self._watchers.values():
            task.cancel()
        await asyncio.gather(*self._watchers.values(), self.runner.close(), return_exceptions=True)

    def _load_config(self) -> None:
        tables = self._core.live.current.jobs
        present = self._store.all("SELECT id, origin FROM jobs WHERE removed IS NULL")
        rows = {row["id"]: row["origin"] for row in present}
        for name in [n for n, origin in rows.items() if origin == "config" and n not in tables]:
            self._drop(name, "config")
        for name, table in tables.items():
            if rows.get(name, "config") == "config":
                self._load(name, "config", table)
            else:
                cause = "A job of that name was added with `nightdesk jobs add`; remove one."
                self._core.notices.incident(
                    "jobs", f"config:{name}", f"[jobs.{name}] is skipped", cause
                )

    def _load(self, name: str, origin: Origin, table: object) -> None:
        source = (table, self._core.live.core.zone)
        if self._sources.get(name) == source:
            return
        returned = self._bring_back(name)
        row = self._row(name) or self._insert(name, origin)
        self._store.after_commit(partial(self._sources.__setitem__, name, source))
        try:
            spec = JobSpec.model_validate(table) if origin == "agent" else read_job(name, table)
        except ConfigError as error:
            self._core.notices.incident(
                "jobs", f"config:{name}", f"Job {name} is disabled", str(error)
            )
            self._store.after_commit(partial(self._install, name, None, str(error)))
            return
        self._core.notices.recovered("jobs", f"config:{name}")
        zone, anchor = self._core.live.core.zone, row["anchor"]
        watched = (spec.watch, spec.cwd, spec.ignore, spec.gitignore) if spec.watch else None
        trigger = fingerprint(spec.cron, spec.every, spec.at, spec.timezone, watched)
        if trigger != row["trigger"]:  # what an earlier trigger would have done is not owed
            anchor = round(self._clock(), 3)
            self._store.update(
                "jobs", name, trigger=trigger, anchor=anchor, cursor=0 if spec.at else anchor
            )
            self._store.execute("DELETE FROM job_trees WHERE job = ?", (name,))
        elif returned:  # nothing counts as missed for the time that it was not there
            self._store.update(
                "jobs", name, cursor=max(row["cursor"], self._clock() - spec.lateness)
            )
        if returned or trigger != row["trigger"]:
            self._core.events.emit(
                "jobs", "job.loaded", name, origin=origin, trigger=spec.trigger_in_words
            )
        job = Job(
            name, origin, spec, spec.schedule(zone, anchor), row["conversation"], row["expires"]
        )
        self._store.after_commit(partial(self._install, name, job))

    def _row(self, name: str) -> Row | None:
        return self._store.one("SELECT * FROM jobs WHERE id = ? AND removed IS NULL", (name,))

    def _bring_back(self, name: str) -> bool:
        """True if the job had left the config. Its pause, counts and snapshot hold again."""
        sql = "UPDATE jobs SET removed = NULL WHERE id = ? AND removed IS NOT NULL"
        return bool(self._store.execute(sql, (name,)).rowcount)

    def _forget(self, name: str) -> None:
        self._store.execute("DELETE FROM jobs WHERE id = ?", (name,))
        self._store.execute("DELETE FROM job_trees WHERE job = ?", (name,))

    def _insert(self, name: str, origin: Origin, **columns: object) -> Row:
        self._store.insert("jobs", id=name, origin=origin, created=self._clock(), **columns)
        return self._store.all("SELECT * FROM jobs WHERE id = ?", (name,))[0]

    def _install(self, name: str, job: Job | None, error: str = "") -> None:
        self._jobs.pop(name, None)
        self.errors.pop(name, None)
        if job:
            self._jobs[name] = job
        elif error:
            self.errors[name] = error
        self._arm(name)

    def _arm(self, name: str) -> None:
        """Make the trigger match the job as it is now: there or gone, paused or not."""
        if self._timers:
            self._timers.clear(name)
        if task := self._watchers.pop(name, None):
            task.cancel()
        job, row = self._jobs.get(name), self._row(name)
        if job and row and not row["paused"]:
            if job.schedule:
                self._timer().set(name, job.schedule, row["cursor"])
            else:
                self._watchers[name] = asyncio.create_task(self._watch(job))
        self._changed.ring()

    def _timer(self) -> "Timers":
        if self._timers is None:
            from daemon.jobs.triggers.timers import (
                Timers,  # a daemon with no timed job needs no scheduler
            )

            self._timers = Timers(self._due, self._clock)
        return self._timers

    async def _watch(self, job: Job) -> None:
        from daemon.jobs.triggers.watcher import Watcher

        def pause(why: str) -> None:
            notice = Notice(
                title=f"Job {job.name} is paused",
                text=why,
                priority="important",
                buttons=((Button("Resume", "resume", job.name),),),
            )
            with self._store.transaction():
                self.set_paused(job.name, True, "watcher")
                self._core.notices.post("jobs", notice)

        def follow() -> Awaitable[None]:
            core = self._core
            return Watcher(job, core.home, core.store, self.runner, core.notices, pause).follow()

        await self._core.upkeep.keep_going(f"watch the files of job {job.name}", follow)

    def _due(self, name: str) -> None:
        job, row, now = self._jobs.get(name), self._row(name), self._clock()
        if not (job and job.schedule and row) or row["paused"]:
            return
        debt = owed(job.schedule, row["cursor"], now, job.spec.lateness)
        try:
            with self._store.transaction():
                self._store.update("jobs", name, cursor=max(now, row["cursor"]))
                if debt.missed and (
                    run := self.records.claim(name, job.spec.action, "time", debt.missed, [])
                ):
                    self._missed(job, run, debt.missed)
                if debt.due and not self._unheard(job):
                    self.runner.submit(job, "time", debt.due)
        except sqlite3.OperationalError:  # nothing was claimed, so it is still owed
            asyncio.get_running_loop().call_later(2, self._due, name)

    def _unheard(self, job: Job) -> bool:
        """An agent that has stopped reading must not fill the log with skipped messages."""
        recent = self.records.history(job.name, MOST_UNHEARD) if self.actions.unread(job) else []
        return [run.state for run in recent] == ["skipped"] * MOST_UNHEARD

    def _missed(self, job: Job, run: str, due: float) -> None:
        when = datetime.fromtimestamp(due, self._core.live.core.zone).strftime("%a %d %b %Y %H:%M")
        reason = f"It was due {when}, and may start only {span(job.spec.lateness)} late."
        with self._store.transaction():
            self.records.end(run, Ending("missed", reason))
            if job.origin != "agent":
                buttons = ((Button("Run now", "run", job.name),),)
                notice = Notice(title=f"Job {job.name} was missed", text=reason, buttons=buttons)
                self._core.notices.post("jobs", notice)

    async def keep_time(self) -> None:
        """Set the timers anew when the clock is put back. The claims keep runs from doubling."""
        while self._timers is None:
            await self._changed.wait()
        while True:
            await self._timers.until_clock_goes_back()
            self._store.execute("UPDATE jobs SET cursor = min(cursor, ?)", (self._clock(),))
            for name in [name for name, job in self._jobs.items() if job.schedule]:
                self._arm(name)

    async def expire(self) -> None:
        while True:
            ends = {name: job.expires for name, job in self._jobs.items() if job.expires}
            for name in [name for name, end in ends.items() if end <= self._clock()]:
                self._drop(name, "expiry")
            await self._changed.wait(min(ends.values(), default=None))

    def get(self, name: str) -> Job:
        if name in self.errors:
            raise Invalid(self.errors[name])
        if name not in self._jobs:
            raise NotFound(f"there is no job {name!r}{did_you_mean(name, self._jobs)}")
        return self._jobs[name]

    def add(self, name: str, origin: Origin, spec: JobSpec, **columns: object) -> JobView:
        schedule = spec.schedule(self._core.live.core.zone, 0)
        if self._row(name):
            raise Refusal(f"there is already a job named {name!r}")
        if len(self._jobs) >= MOST_JOBS:
            raise Refusal(f"there are {MOST_JOBS:,} jobs, which is the limit")
        if schedule and next(schedule.after(self._clock() - spec.lateness), None) is None:
            raise Invalid("at: that time has passed")
        table = spec.model_dump(mode="json", exclude_unset=True)
        with self._store.transaction(durable=True):
            self._forget(name)  # a namesake may once have been in the config
            self._insert(name, origin, definition=json.dumps(table), **columns)
            self._load(name, origin, table)
        return self.view(name)

    def remove(self, name: str, by: str) -> None:
        if (row := self._row(name)) is None:
            raise NotFound(f"there is no job {name!r}")
        if row["origin"] == "config":
            raise Refusal(f"{name} is in config.toml; remove it there, or pause it")
        self._drop(name, by)

    def _drop(self, name: str, by: str) -> None:
        with self._store.transaction():
            if by == "config":  # the next save may have it again
                self._store.update("jobs", name, removed=self._clock())
            else:
                self._forget(name)
            self._core.notices.recovered("jobs", f"config:{name}")
            self._core.events.emit("jobs", "job.removed", name, by=by)
            self._store.after_commit(partial(self._sources.pop, name, None))
            self._store.after_commit(partial(self._install, name, None))
            if by != "config":  # a run that is under way outlives an edit of the file
                self._store.after_commit(partial(self.runner.cancel, name, "its job was removed"))

    def set_paused(self, name: str, paused: bool, by: str) -> None:
        row = self._row(self.get(name).name)
        if row and row["paused"] != paused:
            states = ("active", "paused") if paused else ("paused", "active")
            with self._store.transaction():
                self._store.update("jobs", name, paused=paused, cursor=self._clock())
                event = "job.paused" if paused else "job.resumed"
                self._core.events.emit("jobs", event, name, states[0], states[1], by=by)
                self._store.after_commit(partial(self._arm, name))

    def view(self, name: str) -> JobView:
        row = self._row(name)
        if row is None:
            raise NotFound(f"there is no job {name!r}")
        values = {**row, "name": name, "last": self.records.last(name), "trigger": ""}
        values |= {
            "created": iso(row["created"]),
            "expires": row["expires"] and iso(row["expires"]),
        }
        if job := self._jobs.get(name):
            spec = job.spec
            upcoming = next(job.schedule.after(self._clock()), None) if job.schedule else None
            values |= {
                key: getattr(spec, key)
                for key in ("action", "cwd", "every", "watch", "events", "agent", "max_usd")
            }
            values |= {
                "text": mask(spec.text),
                "trigger": spec.trigger_in_words,
                "running": self.runner.busy(name),
            }
            values["next"] = iso(upcoming) if upcoming and not row["paused"] else None
        return JobView.model_validate(values | {"error": self.errors.get(name)})

    def need_sandbox(self) -> bool:
        """Whether a job that is not paused has a script to run in the sandbox."""
        return any(
            (job.spec.run or job.spec.gate or job.spec.check or job.spec.setup)
            and self.actions.grants(job).sandbox
            and not self.view(job.name).paused
            for job in self._jobs.values()
        )

    def names(self) -> list[str]:
        return sorted((*self._jobs, *self.errors))

    def views(self) -> list[JobView]:
        return [self.view(name) for name in self.names()]

    def due_between(self, start: float, end: float) -> list[tuple[JobView, int]]:
        """The timed jobs that are not paused, each with its number of runs, counted up to 1,000."""
        found = []
        for job in self._jobs.values():
            times = itertools.islice(job.schedule.after(start), 1000) if job.schedule else ()
            count = len(list(itertools.takewhile(lambda moment: moment <= end, times)))
            if count and not (view := self.view(job.name)).paused:
                found.append((view, count))
        return found
