"""Listing, adding and steering jobs."""

import asyncio
import contextlib
from datetime import datetime
from functools import partial

from pydantic import ConfigDict
from pydantic.alias_generators import to_snake

from daemon.api.routing import Request, Route
from daemon.api.switches import Ok
from daemon.base.errors import NotFound
from daemon.base.masking import mask, mask_data
from daemon.base.text import new_id
from daemon.base.wire import Model
from daemon.budget.ceilings import when
from daemon.jobs.model import JobView
from daemon.jobs.records import KEPT_RUNS, RunView, view
from daemon.jobs.spec import read_job
from daemon.notices.model import Button, Notice, Press
from daemon.runtime.wiring import Core
from daemon.store.database import Row

MOST_IN_CHAT = 25


class NewJob(Model):
    """A name, and the keys of a [jobs.NAME] table."""

    model_config = ConfigDict(extra="allow")
    name: str


class JobList(Model):
    jobs: list[JobView]


class RunList(Model):
    runs: list[RunView]


class RunLog(Model):
    text: str


class Preview(Model):
    action: str
    text: str
    cwd: str
    command: list[str]
    env: dict[str, str]
    sandbox: list[str]
    network: bool
    read: list[str]
    write: list[str]
    denied: list[str]


class JobsApi:
    def __init__(self, core: Core) -> None:
        self._core, self._jobs = core, core.jobs
        one, job = "/jobs/{name}", JobView
        for route in (
            Route("GET", "/jobs", self._list, "owner", "Every job", None, JobList),
            Route("POST", "/jobs", self._add, "owner", "Add a job", NewJob, job),
            Route("DELETE", one, self._remove, "owner", "Remove an added job", None, Ok),
            Route("POST", f"{one}/run", self._run, "owner", "Run it now", None, RunView),
            Route(
                "POST", f"{one}/pause", partial(self._pause, True), "owner", "Pause it", None, job
            ),
            Route(
                "POST",
                f"{one}/resume",
                partial(self._pause, False),
                "owner",
                "Resume it",
                None,
                job,
            ),
            Route("GET", f"{one}/preview", self._preview, "owner", "A dry run", None, Preview),
            Route(
                "GET", f"{one}/runs", self._history, "owner", "Its runs", None, RunList, ("limit",)
            ),
            Route("GET", "/job-runs/{id}", self._one_run, "owner", "One run", None, RunView),
            Route("GET", "/job-runs/{id}/log", self._log, "owner", "A run's output", None, RunLog),
        ):
            core.server.add(route)
        core.chat.add_command(
            "jobs", "jobs", "Jobs, with Run and Pause", lambda _: self._panel(f"jobs:{new_id(16)}")
        )
        core.chat.add_action("jobs", "run", self._tap_run)
        core.chat.add_action("jobs", "pause", partial(self._tap_pause, True))
        core.chat.add_action("jobs", "resume", partial(self._tap_pause, False))
        core.status.add("jobs", self._counts, self._lines)

    def _counts(self) -> dict[str, int]:
        sql = "SELECT count(*) AS count, total(paused) AS paused, total(failures > 0) AS failing"
        sql += " FROM jobs WHERE removed IS NULL"
        counts = {key: int(value) for key, value in dict(self._core.store.all(sql)[0]).items()}
        return counts | {"disabled": len(self._jobs.errors)}

    def _lines(self) -> list[str]:
        counts = self._counts()
        total = counts.pop("count")
        return (
            [", ".join([f"Jobs: {total}", *(f"{n} {word}" for word, n in counts.items() if n)])]
            if total
            else []
        )

    async def _list(self, _: Request) -> JobList:
        views = []
        for index, name in enumerate(self._jobs.names()):
            if index % 50 == 49:
                await asyncio.sleep(0)
            with contextlib.suppress(NotFound):
                views.append(self._jobs.view(name))
        return JobList(jobs=views)

    async def _add(self, request: Request) -> JobView:
        body = await request.body(NewJob)
        table = {to_snake(key): value for key, value in (body.model_extra or {}).items()}
        return self._jobs.add(body.name, "owner", read_job(body.name, table))

    async def _remove(self, request: Request) -> Ok:
        self._jobs.remove(request.params["name"], request.principal.by)
        return Ok()

    async def _run(self, request: Request) -> RunView:
        return self._run_now(request.params["name"])

    def _run_now(self, name: str) -> RunView:
        return view(self._row(self._jobs.runner.submit(self._jobs.get(name), "manual") or ""))

    async def _pause(self, paused: bool, request: Request) -> JobView:
        self._jobs.set_paused(request.params["name"], paused, request.principal.by)
        return self._jobs.view(request.params["name"])

    async def _preview(self, request: Request) -> Preview:
        plan = await asyncio.to_thread(
            self._jobs.actions.preview, self._jobs.get(request.params["name"])
        )
        return Preview.model_validate(mask_data(plan))

    async def _history(self, request: Request) -> RunList:
        name = request.params["name"]
        runs = self._jobs.records.history(name, int(request.number("limit", 50, KEPT_RUNS)))
        if not runs:
            self._jobs.view(name)
        return RunList(runs=runs)

    def _row(self, run: str) -> Row:
        if (row := self._jobs.records.get(run)) is None:
            raise NotFound(f"there is no run {run!r}")
        return row

    async def _one_run(self, request: Request) -> RunView:
        return view(self._row(request.params["id"]))

    async def _log(self, request: Request) -> RunLog:
        row = self._row(request.params["id"])
        text = self._jobs.runner.live_log(row["job"], row["id"]) or row["log"]
        return RunLog(text=await self._core.workers.masked(mask, text))

    def _when(self, moment: datetime) -> str:
        """A weekday alone would make a run that is months away look like this week's."""
        zone = self._core.live.core.zone
        if moment.timestamp() - self._core.clock() < 6 * 86400:
            return when(moment.timestamp(), zone)
        return moment.astimezone(zone).strftime("%a %d %b %Y %H:%M %Z")

    def _panel(self, key: str) -> Notice:
        names, lines, rows = self._jobs.names(), [], []
        for job in map(self._jobs.view, names[:MOST_IN_CHAT]):
            upcoming = job.next and self._when(datetime.fromisoformat(job.next))
            state = job.error or (
                "paused" if job.paused else f"next {upcoming}" if upcoming else job.trigger
            )
            lines.append(f"{job.name}: {state}" + (f"; last {job.last.state}" if job.last else ""))
            switch = "Resume" if job.paused else "Pause"
            if not job.error:
                rows.append(
                    tuple(
                        Button(f"{verb} {job.name}", verb.lower(), job.name)
                        for verb in ("Run", switch)
                    )
                )
        more = (
            f"And {len(names) - MOST_IN_CHAT} more: see `nightdesk jobs`."
            if len(names) > MOST_IN_CHAT
            else ""
        )
        return Notice(
            key=key, title="Jobs", text="\n".join(lines) or "There are none.", footer=more,
            buttons=tuple(rows), priority="reply",
        )  # fmt: skip

    def _tap_run(self, press: Press) -> str:
        run = self._run_now(press.id)
        return f"{press.id}: {run.reason or run.state}"

    def _tap_pause(self, paused: bool, press: Press) -> str:
        self._jobs.set_paused(press.id, paused, press.by)
        if press.notice_key.startswith("jobs:"):
            self._core.notices.post("jobs", self._panel(press.notice_key))
        return f"{press.id} is {'paused' if paused else 'active'}."
