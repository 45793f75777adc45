"""The routes that land a run's work."""

from functools import partial

from daemon.plugin import Request, Route
from sentinels.loop import views
from sentinels.loop.model import LandingAction
from sentinels.loop.parts import Loop
from sentinels.loop.views import LoopRunDetail

_SUMMARIES: dict[LandingAction, str] = {
    "merge": "Check the merged result, and merge the run into its base",
    "drop": "Remove its checkout and its branch",
    "restore": "Take back a drop",
    "publish": "Push its branch, and open a draft pull request",
}


def register(loop: Loop) -> None:
    for action, summary in _SUMMARIES.items():
        path, handler = f"/loop/runs/{{id}}/{action}", partial(_land, loop, action)
        loop.context.route(Route("POST", path, handler, summary=summary, reply=LoopRunDetail))


async def _land(loop: Loop, action: LandingAction, request: Request) -> LoopRunDetail:
    run, by = loop.records.get(request.params["id"]), request.principal.by
    if action == "drop" and run.status == "queued":
        loop.driver.stop(run.id, f"Dropped by {by}.")
    run = await loop.landings.land(run.id, action, by)
    return views.detail(loop, run)
