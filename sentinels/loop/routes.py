"""/loop/runs, and /gemini-loop/runs, which is the same for one agent."""

import asyncio
from dataclasses import dataclass

from pydantic import AliasChoices, Field

from daemon.agents.outlook import outlook
from daemon.base.patch_view import patch_view
from daemon.plugin import AgentRunner, Check, Context, Model, NotFound, Request, Route
from sentinels.loop import intake, replies, views
from sentinels.loop.changes import current_changes
from sentinels.loop.driver import STOP_PATIENCE
from sentinels.loop.model import Run
from sentinels.loop.orders import RunRequest
from sentinels.loop.parts import Loop
from sentinels.loop.settings import Settings
from sentinels.loop.views import (
    GEMINI,
    Admitted,
    Diff,
    LoopRunDetail,
    LoopRunList,
    Steering,
)


class GeminiRunRequest(RunRequest):
    """A request whose agent is always Gemini CLI, and which needs no directory."""

    goal: str = Field(validation_alias=AliasChoices("goalPrompt", "goal"))
    agent: str | None = GEMINI


class Outlook(Model):
    checks: list[Check]


@dataclass
class Routes:
    """The handlers under one of the two paths."""

    loop: Loop
    only_agent: str = ""  # if set, the runs of other agents do not exist here

    @property
    def request_type(self) -> type[RunRequest]:
        return GeminiRunRequest if self.only_agent else RunRequest

    async def start(self, request: Request) -> Admitted:
        asked = await request.body(self.request_type)
        if self.only_agent:
            asked.agent = self.only_agent
            asked.cwd = asked.cwd or self._default_directory()
        run = await intake.submit(self.loop, asked)
        return Admitted(run_id=run.id, status=run.status)

    def _default_directory(self) -> str:
        if self.loop.context.settings.cwd:
            return self.loop.context.settings.cwd
        scratch = self.loop.context.home.workspace / "scratch"
        scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        return str(scratch)

    async def index(self, request: Request) -> LoopRunList:
        await self.loop.finished.refresh()
        return views.listing(self.loop, list(filter(self._serves, self.loop.records.latest())))

    async def show(self, request: Request) -> LoopRunDetail:
        if self._find(request).status == "ended":
            await self.loop.finished.refresh()
        return views.detail(self.loop, self._find(request))

    async def stop(self, request: Request) -> replies.ChangedRun:
        run = await self.loop.landings.stop(self._find(request).id, request.principal.by)
        run = self.loop.driver.stop(run.id, f"Stopped by {request.principal.by}.")
        run = await self.loop.driver.settled(run.id, STOP_PATIENCE)
        return replies.changed(self.loop, run, under_way="is told to stop, and has not ended yet")

    async def steer(self, request: Request) -> LoopRunDetail:
        words = (await request.body(Steering)).text
        return views.detail(
            self.loop, self.loop.driver.steer(self._find(request).id, words, request.principal.by)
        )

    async def diff(self, request: Request) -> Diff:
        run = self._find(request)
        changes = await current_changes(self.loop.context, self.loop.records, run)
        by_file = request.switch("byFile")
        return Diff(
            diff="" if by_file else changes.diff,
            by_file=patch_view(changes.diff) if by_file else None,
            diffstat=changes.diffstat or None,
            unknown=None if changes.diffstat else _why_unknown(run),
        )

    def _serves(self, run: Run) -> bool:
        return not self.only_agent or run.order.agent == self.only_agent

    def _find(self, request: Request) -> Run:
        run = self.loop.records.get(request.params["id"])
        if not self._serves(run):
            raise NotFound(f"{run.id} is not a run of {self.only_agent}")
        return run


def _why_unknown(run: Run) -> str:
    """For a run with no diffstat, whose empty diff does not mean that it has changed nothing."""
    if not (run.turns or run.conversations or run.phase == "turn"):
        return "Its agent has not begun to work."
    if not run.baseline:
        return (
            "What it has changed is not known: its folder is in no git repository, "
            "and no checkpoint shows a change."
        )
    return "What it has changed is not known: git could not tell."


def register(loop: Loop) -> None:
    context = loop.context
    _register_under("/loop/runs", context, Routes(loop))
    _register_under("/gemini-loop/runs", context, Routes(loop, only_agent=GEMINI))

    async def confinement(request: Request) -> Outlook:
        obstacle = await asyncio.to_thread(context.sandbox.obstacle)
        runners = context.providers(AgentRunner)
        checks = await asyncio.to_thread(outlook, context.settings.confine, obstacle, runners)
        return Outlook(checks=checks)

    summary = "Whether runs with a worktree would be confined, as `doctor` says it"
    context.route(Route("GET", "/loop/confinement", confinement, summary=summary, reply=Outlook))


def _register_under(path: str, context: Context[Settings], routes: Routes) -> None:
    context.route(
        Route(
            "POST",
            path,
            routes.start,
            summary="Start a run, or queue it",
            body=routes.request_type,
            reply=Admitted,
            status=202,
        )
    )
    if context.shadow:
        return
    one = f"{path}/{{id}}"
    for route in (
        Route("GET", path, routes.index, summary="The runs, newest first", reply=LoopRunList),
        Route("GET", one, routes.show, summary="A run and its turns", reply=LoopRunDetail),
        Route("DELETE", one, routes.stop, summary="Stop a run", reply=replies.ChangedRun),
        Route(
            "GET",
            f"{one}/diff",
            routes.diff,
            summary="What a run has changed",
            query=("byFile",),
            reply=Diff,
        ),
        Route(
            "POST",
            f"{one}/steer",
            routes.steer,
            summary="Add to its next turn",
            body=Steering,
            reply=LoopRunDetail,
        ),
    ):
        context.route(route)
