"""The set of jobs: loading, showing, adding, pausing and removing them."""

import asyncio
import itertools
import json
from functools import partial
from typing import Any

from daemon.base.clock import Clock, iso
from daemon.base.errors import ConfigError, Invalid, NotFound, Refusal
from daemon.base.home import Home
from daemon.base.masking import mask
from daemon.base.text import did_you_mean, fingerprint
from daemon.config.model import Live
from daemon.events.kinds import JobLoaded, JobPaused, JobRemoved, JobResumed
from daemon.events.log import Events
from daemon.jobs.actions import Actions
from daemon.jobs.model import Job, JobView, Origin
from daemon.jobs.records import Ending, Records, RunView
from daemon.jobs.runner import Runner
from daemon.jobs.spec import JobSpec, read_job
from daemon.jobs.table import JobCounts, JobTable, StoredJob
from daemon.jobs.triggers.armed import KeepGoing, Triggers
from daemon.notices.board import Notices
from daemon.store.database import Store

MOST_JOBS = 20_000
MOST_COUNTED = 1000  # runs of one job, in `due_between`


class Jobs:
    """Every job, whether it comes from the config, from a command or from an agent.

    Its `triggers` say when one is due, and its `runner` does the run. What it keeps in memory
    changes only after the commit of the matching change to the table, so a failed write leaves no
    trace.
    """

    def __init__(
        self,
        *,
        home: Home,
        store: Store,
        events: Events,
        notices: Notices,
        records: Records,
        actions: Actions,
        runner: Runner,
        keep_going: KeepGoing,
        live: Live,
        clock: Clock,
    ) -> None:
        self.records = records
        self.actions = actions
        self.runner = runner
        self.errors: dict[str, str] = {}  # by name, why a job is disabled
        self._store = store
        self._events = events
        self._notices = notices
        self._live = live
        self._clock = clock
        self._table = JobTable(store, clock)
        self._jobs: dict[str, Job] = {}
        self._loaded_from: dict[str, object] = {}  # so that a reload skips unchanged jobs
        self.triggers = Triggers(
            jobs=self._jobs,
            table=self._table,
            pause=partial(self.set_paused, paused=True, by="watcher"),
            home=home,
            store=store,
            notices=notices,
            records=records,
            actions=actions,
            runner=runner,
            keep_going=keep_going,
            live=live,
            clock=clock,
        )

    def start(self) -> None:
        """Load the jobs, and deal with the runs that the last process left open."""
        with self._store.transaction():
            for name, origin, definition in self._table.definitions():
                self._load(name, origin, definition)
            self._load_config()
        self._take_up_unfinished_runs()

    async def reload(self) -> None:
        with self._store.transaction():
            self._load_config()
        self.runner.freed.ring()  # `max_concurrent` may have grown

    async def close(self) -> None:
        await asyncio.gather(self.triggers.close(), self.runner.close(), return_exceptions=True)

    # Looking at jobs

    def get(self, name: str) -> Job:
        if name in self.errors:
            raise Invalid(self.errors[name])
        if name not in self._jobs:
            raise NotFound(f"there is no job {name!r}{did_you_mean(name, self._jobs)}")
        return self._jobs[name]

    def names(self) -> list[str]:
        return sorted((*self._jobs, *self.errors))

    def counts(self) -> JobCounts:
        return self._table.counts()

    def views(self) -> list[JobView]:
        return [self.view(name) for name in self.names()]

    def view(self, name: str) -> JobView:
        stored = self._stored(name)
        job = self._jobs.get(name)
        return JobView(
            name=name,
            origin=stored.origin,
            paused=stored.paused,
            error=self.errors.get(name),
            last=self.records.last(name),
            failures=stored.failures,
            last_failure=self.records.last_failure(name) if stored.failures else None,
            run_count=stored.run_count,
            created=iso(stored.created),
            expires=iso(stored.expires) if stored.expires else None,
            **(self._view_of_definition(job, paused=stored.paused) if job else {}),
        )

    def _view_of_definition(self, job: Job, *, paused: bool) -> dict[str, Any]:
        """The fields of a view that a disabled job lacks."""
        spec = job.spec
        upcoming = next(job.schedule.after(self._clock()), None) if job.schedule else None
        return {
            "trigger": spec.trigger_in_words,
            "action": spec.action,
            "text": mask(spec.text),
            "cwd": spec.cwd,
            "running": self.runner.busy(job.name),
            "next": iso(upcoming) if upcoming and not paused else None,
            "every": spec.every,
            "watch": spec.watch,
            "hosts": spec.hosts,
            "events": spec.events,
            "agent": spec.agent,
            "max_usd": spec.max_usd,
        }

    def _stored(self, name: str) -> StoredJob:
        stored = self._table.find(name)
        if stored is None:
            raise NotFound(f"there is no job {name!r}")
        return stored

    def need_sandbox(self) -> bool:
        """Whether a job that is not paused has a script to run in the sandbox."""
        return any(
            (job.spec.run or job.spec.gate or job.spec.check or job.spec.setup)
            and self.actions.grants(job).sandbox
            and not self._stored(job.name).paused
            for job in self._jobs.values()
        )

    def due_between(self, start: float, end: float) -> list[tuple[JobView, int]]:
        """The timed jobs that are not paused, each with its number of runs, counted up to 1,000."""
        found = []
        for job in self._jobs.values():
            if job.schedule is None:
                continue
            times = itertools.islice(job.schedule.after(start), MOST_COUNTED)
            count = len(list(itertools.takewhile(lambda moment: moment <= end, times)))
            if count and not (view := self.view(job.name)).paused:
                found.append((view, count))
        return found

    # Runs

    def run_now(self, name: str) -> RunView:
        run = self.runner.submit(self.get(name), "manual")
        assert run is not None  # only a timed occurrence can have been claimed before
        return self.view_run(run)

    def runs_of(self, name: str, limit: int) -> list[RunView]:
        """Newest first. The runs of a job that was removed can still be read."""
        runs = self.records.history(name, limit)
        if not runs and self._table.find(name) is None:
            raise NotFound(f"there is no job {name!r}")
        return runs

    def view_run(self, run: str) -> RunView:
        if view := self.records.view(run):
            return view
        raise NotFound(f"there is no run {run!r}")

    def tickets(self, action: str) -> set[str]:
        """Those of a `DurableJobAction` for which a run still waits."""
        tickets = (run.ticket for run in self.records.unfinished())
        return {ticket.id for ticket in tickets if ticket and ticket.action == action}

    def output_of(self, run: str) -> str:
        """What a run has printed so far. While it goes on, that is not yet masked."""
        if stored := self.records.find(run):
            return self.runner.live_log(stored.job, run) or stored.log
        raise NotFound(f"there is no run {run!r}")

    # Changing jobs

    def add(
        self,
        name: str,
        origin: Origin,
        spec: JobSpec,
        *,
        conversation: str | None = None,
        expires: float | None = None,
        paused: bool = False,
    ) -> JobView:
        schedule = spec.schedule(self._live.core.zone, 0)
        if self._table.find(name):
            raise Refusal(f"there is already a job named {name!r}")
        if len(self._jobs) >= MOST_JOBS:
            raise Refusal(f"there are {MOST_JOBS:,} jobs, which is the limit")
        if schedule and next(schedule.after(self._clock() - spec.lateness), None) is None:
            raise Invalid("at: that time has passed")
        definition = spec.model_dump(mode="json", exclude_unset=True)
        with self._store.transaction(durable=True):
            self._table.delete(name)  # a namesake may once have been in the config
            self._table.insert(
                name,
                origin,
                definition=json.dumps(definition),
                conversation=conversation,
                expires=expires,
                paused=paused,
            )
            self._load(name, origin, definition)
        return self.view(name)

    def remove(self, name: str, by: str) -> None:
        if self._stored(name).origin == "config":
            raise Refusal(f"{name} is in config.toml; remove it there, or pause it")
        self._drop(name, by)

    def set_paused(self, name: str, paused: bool, by: str) -> None:
        stored = self._table.find(self.get(name).name)
        if stored is None or stored.paused == paused:
            return
        with self._store.transaction():
            self._table.set_paused(name, paused)
            if paused:
                self._events.emit("jobs", JobPaused(by=by), name, "active", "paused")
            else:
                self._events.emit("jobs", JobResumed(by=by), name, "paused", "active")
            self._store.after_commit(partial(self.triggers.arm, name))

    def pause_refused(self, job: Job) -> None:
        """An agent's job whose command was not allowed would otherwise ask at every firing."""
        self.set_paused(job.name, True, "policy")

    async def expire(self) -> None:
        while True:
            ends = {name: job.expires for name, job in self._jobs.items() if job.expires}
            for name in [name for name, end in ends.items() if end <= self._clock()]:
                self._drop(name, "expiry")
            await self.triggers.changed.wait(min(ends.values(), default=None))

    def _drop(self, name: str, by: str) -> None:
        left_the_config = by == "config"
        with self._store.transaction():
            if left_the_config:
                self._table.set_aside(name)
            else:
                self._table.delete(name)
            self._notices.recovered("jobs", f"config:{name}")
            self._events.emit("jobs", JobRemoved(by=by), name)
            self._store.after_commit(partial(self._loaded_from.pop, name, None))
            self._store.after_commit(partial(self._install, name, None))
            if not left_the_config:  # a run that is under way outlives an edit of the file
                self._store.after_commit(partial(self.runner.cancel, name, "its job was removed"))

    # Loading

    def _load_config(self) -> None:
        configured = self._live.current.jobs
        origins = self._table.origins()
        for name, origin in origins.items():
            if origin == "config" and name not in configured:
                self._drop(name, "config")
        for name, definition in configured.items():
            if origins.get(name, "config") == "config":
                self._load(name, "config", definition)
            else:
                cause = "A job of that name was added with `nightdesk jobs add`; remove one."
                self._report(name, f"[jobs.{name}] is skipped", cause)

    def _report(self, name: str, title: str, cause: str) -> None:
        self._notices.incident("jobs", f"config:{name}", title, cause, after_an_edit=True)

    def _load(self, name: str, origin: Origin, definition: object) -> None:
        zone = self._live.core.zone
        source = (definition, zone)
        if self._loaded_from.get(name) == source:
            return
        came_back = self._table.bring_back(name)
        stored = self._table.find(name) or self._table.insert(name, origin)
        self._store.after_commit(lambda: self._loaded_from.update({name: source}))
        try:
            if origin == "agent":
                spec = JobSpec.model_validate(definition)
            else:
                spec = read_job(name, definition)
        except ConfigError as error:
            self._report(name, f"Job {name} is disabled", str(error))
            self._store.after_commit(partial(self._install, name, None, str(error)))
            return
        self._notices.recovered("jobs", f"config:{name}")
        anchor = self._record_trigger(name, spec, stored, came_back=came_back)
        if came_back or _trigger_fingerprint(spec) != stored.trigger:
            self._events.emit("jobs", JobLoaded(origin=origin, trigger=spec.trigger_in_words), name)
        job = Job(
            name=name,
            origin=origin,
            spec=spec,
            schedule=spec.schedule(zone, anchor),
            conversation=stored.conversation,
            expires=stored.expires,
        )
        self._store.after_commit(partial(self._install, name, job))

    def _record_trigger(
        self, name: str, spec: JobSpec, stored: StoredJob, *, came_back: bool
    ) -> float:
        """Store from when on the job's occurrences are owed. Returns its anchor."""
        trigger = _trigger_fingerprint(spec)
        if trigger != stored.trigger:
            # What the earlier trigger would have done is not owed. A single `at` is, even if past.
            anchor = round(self._clock(), 3)
            self._table.set_trigger(name, trigger, anchor=anchor, cursor=0 if spec.at else anchor)
            return anchor
        if came_back:
            # Nothing counts as missed for the time in which the job was not in the config.
            self._table.set_cursor(name, max(stored.cursor, self._clock() - spec.lateness))
        return stored.anchor

    def _install(self, name: str, job: Job | None, error: str = "") -> None:
        self._jobs.pop(name, None)
        self.errors.pop(name, None)
        if job:
            self._jobs[name] = job
        elif error:
            self.errors[name] = error
        self.triggers.arm(name)

    def _take_up_unfinished_runs(self) -> None:
        for run in self.records.unfinished():
            job = self._jobs.get(run.job)
            if run.ticket and self._table.knows(run.job):
                self.runner.take_up(job, run)
            elif run.started and not run.ticket:
                ending = Ending("interrupted", "the daemon died during the run", output=run.log)
                self.records.end(run.id, ending)
            elif job is None:
                self.records.end(run.id, Ending("cancelled", "its job is gone"))
            # One that waits for its approval was on time when it asked.
            elif run.due and not run.approval and self._clock() - run.due > job.spec.lateness:
                self.triggers.missed(job, run.id, run.due)
            else:
                self.runner.begin(job, run.id)


def _trigger_fingerprint(spec: JobSpec) -> str:
    watched = (spec.watch, spec.cwd, spec.ignore, spec.gitignore) if spec.watch else None
    return fingerprint(spec.cron, spec.every, spec.at, spec.timezone, watched)
