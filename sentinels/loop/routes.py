"""/loop/runs, and /gemini-loop/runs, which is the same for one agent."""

import asyncio
from dataclasses import dataclass

from pydantic import AliasChoices, Field

from daemon.plugin import Context, NotFound, Request, Route
from sentinels.loop import cards, checkout, views
from sentinels.loop.driver import STOP_PATIENCE, Driver
from sentinels.loop.model import Run
from sentinels.loop.orders import Wish, order_for
from sentinels.loop.views import GEMINI, Admitted, Diff, RunDetail, RunList, RunView, Steering


class GeminiWish(Wish):
    goal: str = Field(validation_alias=AliasChoices("goalPrompt", "goal"))
    agent: str = GEMINI
    cwd: str = ""


@dataclass
class Routes:
    context: Context
    driver: Driver
    agent: str = ""  # the only one that these routes know

    async def start(self, request: Request) -> Admitted:
        wish = await request.body(GeminiWish if self.agent else Wish)
        if self.agent:
            wish.agent, wish.cwd = self.agent, wish.cwd or self._default_directory()
        run = await self.driver.start(order_for(self.context, wish))
        return Admitted(run_id=run.id, status=run.status)

    def _default_directory(self) -> str:
        if self.context.settings.cwd:
            return str(self.context.settings.cwd)
        scratch = self.context.home.workspace / "scratch"
        scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        return str(scratch)

    async def index(self, request: Request) -> RunList:
        runs = [run for run in self.driver.records.latest() if self.agent in ("", run.order.agent)]
        return RunList(
            runs=[self._view(run, whole=False) for run in runs],
            active=sum(run.status != "ended" for run in runs),
        )

    async def show(self, request: Request) -> RunDetail:
        return self._detail(self._find(request))

    async def stop(self, request: Request) -> RunDetail:
        run = self.driver.stop(self._find(request).id, f"Stopped by {request.principal.by}.")
        return self._detail(await self.driver.settled(run.id, STOP_PATIENCE))

    async def steer(self, request: Request) -> RunDetail:
        words = (await request.body(Steering)).text
        return self._detail(self.driver.steer(self._find(request).id, words, request.principal.by))

    async def diff(self, request: Request) -> Diff:
        run = self._find(request)
        if run.status == "ended" or not run.baseline:
            return Diff(diff=self.driver.records.diff(run.id))
        return Diff(diff=(await asyncio.to_thread(checkout.changes, run.baseline))[1])

    def _find(self, request: Request) -> Run:
        run = self.driver.records.get(request.params["id"])
        if self.agent not in ("", run.order.agent):
            raise NotFound(f"{run.id} is not a run of {self.agent}")
        return run

    def _view(self, run: Run, *, whole: bool) -> RunView:
        spent = self.context.budget.spent_by_run(run.id)
        doing = cards.doing(run, self.context.config.zone)
        return views.run_view(run, spent.usd, spent.tokens, doing, whole=whole)

    def _detail(self, run: Run) -> RunDetail:
        # A turn joins the history with its check's result, and never changes afterwards.
        turns = self.driver.records.turns(run.id)
        judged = turns[:-1] if run.phase == "judge" and run.status != "ended" else turns
        history = [views.turn_view(turn) for turn in judged]
        return RunDetail(**dict(self._view(run, whole=True)), history=history)


def register(context: Context, driver: Driver) -> None:
    for path, agent, wish in (("/loop/runs", "", Wish), ("/gemini-loop/runs", GEMINI, GeminiWish)):
        on, one = Routes(context, driver, agent), f"{path}/{{id}}"
        start = Route("POST", path, on.start, "owner", "Start a run", wish, Admitted, status=202)
        context.route(start)
        if context.shadow:
            continue
        for route in (
            Route("GET", path, on.index, summary="The runs, newest first", reply=RunList),
            Route("GET", one, on.show, summary="A run and its turns", reply=RunDetail),
            Route("DELETE", one, on.stop, summary="Stop a run", reply=RunDetail),
            Route("GET", f"{one}/diff", on.diff, summary="What a run has changed", reply=Diff),
            Route(
                "POST",
                f"{one}/steer",
                on.steer,
                "owner",
                "Add to its next turn",
                Steering,
                RunDetail,
            ),
        ):
            context.route(route)
