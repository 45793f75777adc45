"""The routes that reorder the queue, and put a run back into it."""

from pydantic import Field

from daemon.plugin import Model, Request, Route
from sentinels.loop import replies
from sentinels.loop.parts import Loop
from sentinels.loop.replies import ChangedRun, Released


class Move(Model):
    position: int  # from 1


class Continuation(Model):
    text: str
    max_usd: float | None = Field(default=None, ge=0)  # a new cap on all that the run spends


def register(loop: Loop) -> None:
    backlog = loop.backlog

    async def move(request: Request) -> ChangedRun:
        position = (await request.body(Move)).position
        return replies.changed(
            loop, backlog.move(request.params["id"], position, request.principal.by)
        )

    async def release(request: Request) -> ChangedRun:
        (run,) = backlog.release(request.params["id"], request.principal.by)
        return replies.changed(loop, run)

    async def release_all(request: Request) -> Released:
        return replies.released(loop, backlog.release(None, request.principal.by))

    async def go_on(request: Request) -> ChangedRun:
        asked = await request.body(Continuation)
        by = request.principal.by
        await loop.finished.refresh()
        run = backlog.go_on(request.params["id"], asked.text, by, max_usd=asked.max_usd)
        return replies.changed(loop, run)

    async def resolve(request: Request) -> ChangedRun:
        await loop.finished.refresh()
        run = backlog.go_on(request.params["id"], "", request.principal.by, resolve=True)
        return replies.changed(loop, run)

    for name, handler, summary, body in (
        ("move", move, "Give a task another place in the queue", Move),
        ("release", release, "Let a task start that waits for the owner", None),
        ("continue", go_on, "More turns of the same conversation, on its branch", Continuation),
        ("resolve", resolve, "Have the agent resolve a conflict with its base", None),
    ):
        path = f"/loop/runs/{{id}}/{name}"
        route = Route("POST", path, handler, summary=summary, body=body, reply=ChangedRun)
        loop.context.route(route)
    summary = "Release every task that is held"
    loop.context.route(Route("POST", "/loop/release", release_all, summary=summary, reply=Released))
