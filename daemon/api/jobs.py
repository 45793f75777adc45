"""Listing, adding and steering jobs."""

import asyncio
import contextlib
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_snake

from daemon.api.routing import Request, Route
from daemon.api.sections import Status
from daemon.api.topic import Ok, Topic
from daemon.base.clock import Clock
from daemon.base.errors import NotFound
from daemon.base.masking import mask, mask_data
from daemon.base.plain import when
from daemon.base.text import count, new_id
from daemon.base.wire import Model
from daemon.config.model import Live
from daemon.execution.workers import Workers
from daemon.jobs.model import JobView
from daemon.jobs.records import KEPT_RUNS, RunView
from daemon.jobs.service import Jobs
from daemon.jobs.spec import read_job, with_fixed_time
from daemon.notices.board import Notices
from daemon.notices.chat import Chat
from daemon.notices.model import Button, ChatCommand, Notice, Press

MOST_IN_CHAT = 25
VIEWS_AT_ONCE = 50  # before other requests get their turn


class NewJob(Model):
    """A name, and the keys of a [jobs.NAME] table."""

    model_config = ConfigDict(extra="allow")
    name: str


class JobList(Model):
    jobs: list[JobView]


class ChangedJob(JobView):
    message: str


class OrderedRun(RunView):
    message: str


class RunList(Model):
    runs: list[RunView]
    kept: int = Field(description="Of each job, no more than this many are kept")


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
    hosts: list[str]
    read: list[str]
    write: list[str]
    denied: list[str]


@dataclass(frozen=True, kw_only=True)
class JobsTopic(Topic):
    jobs: Jobs
    notices: Notices
    workers: Workers
    live: Live
    clock: Clock

    def routes(self) -> list[Route]:
        return [
            Route("GET", "/jobs", self._list, access="owner", summary="Every job", reply=JobList),
            Route(
                "POST",
                "/jobs",
                self._add,
                access="owner",
                summary="Add a job",
                body=NewJob,
                reply=JobView,
            ),
            Route(
                "DELETE",
                "/jobs/{name}",
                self._remove,
                access="owner",
                summary="Remove an added job",
                reply=Ok,
            ),
            Route(
                "POST",
                "/jobs/{name}/run",
                self._run,
                access="owner",
                summary="Run it now",
                reply=OrderedRun,
            ),
            Route(
                "POST",
                "/jobs/{name}/pause",
                partial(self._pause, paused=True),
                access="owner",
                summary="Pause it",
                reply=ChangedJob,
            ),
            Route(
                "POST",
                "/jobs/{name}/resume",
                partial(self._pause, paused=False),
                access="owner",
                summary="Resume it",
                reply=ChangedJob,
            ),
            Route(
                "GET",
                "/jobs/{name}/preview",
                self._preview,
                access="owner",
                summary="A dry run",
                reply=Preview,
            ),
            Route(
                "GET",
                "/jobs/{name}/runs",
                self._history,
                access="owner",
                summary="Its runs",
                query=("limit",),
                reply=RunList,
            ),
            Route(
                "GET",
                "/job-runs/{id}",
                self._one_run,
                access="owner",
                summary="One run",
                reply=RunView,
            ),
            Route(
                "GET",
                "/job-runs/{id}/log",
                self._log,
                access="owner",
                summary="A run's output",
                reply=RunLog,
            ),
        ]

    def add_to_chat(self, chat: Chat) -> None:
        chat.add_command("jobs", "jobs", "Jobs, with Run and Pause", self._command)
        chat.add_action("jobs", "run", self._tap_run)
        chat.add_action("jobs", "pause", partial(self._tap_pause, paused=True))
        chat.add_action("jobs", "resume", partial(self._tap_pause, paused=False))

    def add_to_status(self, status: Status) -> None:
        status.add("jobs", self._section, self._lines)

    async def _list(self, _: Request) -> JobList:
        views = []
        for number, name in enumerate(self.jobs.names(), 1):
            if number % VIEWS_AT_ONCE == 0:
                await asyncio.sleep(0)
            with contextlib.suppress(NotFound):  # it was removed meanwhile
                views.append(self.jobs.view(name))
        return JobList(jobs=views)

    async def _add(self, request: Request) -> JobView:
        body = await request.body(NewJob)
        table = {to_snake(key): value for key, value in (body.model_extra or {}).items()}
        table = with_fixed_time(table, self.live.core.zone, self.clock())
        return self.jobs.add(body.name, "owner", read_job(body.name, table))

    async def _remove(self, request: Request) -> Ok:
        self.jobs.remove(request.params["name"], request.principal.by)
        return Ok()

    async def _run(self, request: Request) -> OrderedRun:
        run = self.jobs.run_now(request.params["name"])
        return OrderedRun(**dict(run), message=_ordered(run))

    async def _pause(self, request: Request, *, paused: bool) -> ChangedJob:
        name = request.params["name"]
        self.jobs.set_paused(name, paused, request.principal.by)
        return ChangedJob(**dict(self.jobs.view(name)), message=_switched(name, paused))

    async def _preview(self, request: Request) -> Preview:
        job = self.jobs.get(request.params["name"])
        plan = await asyncio.to_thread(self.jobs.actions.preview, job)
        return Preview.model_validate(mask_data(plan))

    async def _history(self, request: Request) -> RunList:
        limit = int(request.number("limit", 50, KEPT_RUNS))
        return RunList(runs=self.jobs.runs_of(request.params["name"], limit), kept=KEPT_RUNS)

    async def _one_run(self, request: Request) -> RunView:
        return self.jobs.view_run(request.params["id"])

    async def _log(self, request: Request) -> RunLog:
        output = self.jobs.output_of(request.params["id"])
        return RunLog(text=await self.workers.masked(mask, output))

    def _command(self, _: ChatCommand) -> Notice:
        return self._panel(f"jobs:{new_id(16)}")

    def _tap_run(self, press: Press) -> str:
        return _ordered(self.jobs.run_now(press.id))

    def _tap_pause(self, press: Press, *, paused: bool) -> str:
        self.jobs.set_paused(press.id, paused, press.by)
        if press.notice_key.startswith("jobs:"):  # the button is the panel's, which is now stale
            self.notices.post("jobs", self._panel(press.notice_key))
        return _switched(press.id, paused)

    def _panel(self, key: str) -> Notice:
        names = self.jobs.names()
        shown = [self.jobs.view(name) for name in names[:MOST_IN_CHAT]]
        left_out = len(names) - len(shown)
        return Notice(
            key=key,
            title="Jobs",
            text="\n".join(map(self._panel_line, shown)) or "There are none.",
            footer=f"And {left_out} more: see `nightdesk jobs`." if left_out else "",
            buttons=tuple(_buttons(job) for job in shown if not job.error),
            priority="reply",
        )

    def _panel_line(self, job: JobView) -> str:
        if job.error:
            state = job.error
        elif job.paused:
            state = "paused"
        elif job.next:
            state = f"next {self._when(datetime.fromisoformat(job.next))}"
        else:
            state = job.trigger
        last = f"; last {job.last.state}" if job.last else ""
        if job.failures and job.last != job.last_failure:
            last += f", after {count(job.failures, 'failure')}"
        return f"{job.name}: {state}{last}"

    def _when(self, moment: datetime) -> str:
        """A weekday alone would make a run that is months away look like this week's."""
        zone = self.live.core.zone
        if moment.timestamp() - self.clock() < 6 * 86400:
            return when(moment.timestamp(), zone)
        return moment.astimezone(zone).strftime("%a %d %b %Y %H:%M %Z")

    def _section(self) -> dict[str, int]:
        counts = self.jobs.counts()
        return {
            "count": counts.total,
            "paused": counts.paused,
            "failing": counts.failing,
            "disabled": len(self.jobs.errors),
        }

    def _lines(self) -> list[str]:
        counts = self._section()
        total = counts.pop("count")
        if not total:
            return []
        remarks = [f"{number} {state}" for state, number in counts.items() if number]
        return [", ".join([f"Jobs: {total}", *remarks])]


def _ordered(run: RunView) -> str:
    return f"{run.job}: {run.reason or run.state}"


def _switched(job: str, paused: bool) -> str:
    return f"{job} is {'paused' if paused else 'active'}."


def _buttons(job: JobView) -> tuple[Button, Button]:
    run = Button(f"Run {job.name}", "run", job.name)
    if job.paused:
        return run, Button(f"Resume {job.name}", "resume", job.name)
    return run, Button(f"Pause {job.name}", "pause", job.name)
