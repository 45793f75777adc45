"""What `nightdesk mcp` asks of the daemon. Every limit is enforced on this side."""

from collections.abc import Awaitable, Callable
from typing import Any

from bridges.mcp.callers import Callers, Clues
from bridges.mcp.jobs import Jobs
from bridges.mcp.letters import Letters
from bridges.mcp.phone import Phone
from bridges.mcp.tools import TOOLS, TelegramApprove
from daemon.plugin import Context, Conversation, Model, Request, Route


class Caller(Model):
    id: str
    agent: str
    session: str
    age: float


def _route(name: str, handler: Callable[[Request], Awaitable[dict[str, Any]]]) -> Route:
    path, tool = f"/mcp/conversations/{{id}}/{name}", TOOLS[name]
    return Route("POST", path, handler, "agent", tool.description, tool.input)


def serve(context: Context) -> None:
    callers, phone, letters = Callers(context), Phone(context), Letters(context)
    jobs = Jobs(context, letters)
    context.keep_running_on_new_settings()
    context.subscribe(callers.see, *callers.events)

    async def identify(request: Request) -> Caller:
        who = callers.identify(await request.body(Clues), request.principal)
        age = context.now() - who.started
        return Caller(id=who.id, agent=who.agent, session=who.session, age=age)

    async def leave(request: Request) -> dict[str, bool]:
        callers.leave(request.principal, request.params["session"])
        return {"ok": True}

    def asking(request: Request) -> Conversation:
        return callers.get(request.params["id"], request.principal)

    async def approve(request: Request) -> dict[str, Any]:
        given = await request.body(TelegramApprove)
        return await phone.approve(asking(request), given, request.principal.name)

    def tool_route(name: str, work: Callable[[Conversation, Any], dict[str, Any]]) -> Route:
        async def handle(request: Request) -> dict[str, Any]:
            return work(asking(request), await request.body(TOOLS[name].input))

        return _route(name, handle)

    for route in (
        Route("POST", "/mcp/caller", identify, "agent", "Find a call's origin", Clues, Caller),
        Route("DELETE", "/mcp/sessions/{session}", leave, "agent", "A tool server has ended"),
        tool_route("cron_schedule", jobs.schedule),
        tool_route("cron_cancel", jobs.cancel),
        tool_route("cron_list", jobs.timers),
        tool_route("watch_start", jobs.start),
        tool_route("watch_stop", jobs.stop),
        tool_route("watch_list", jobs.watches),
        tool_route("telegram_send", phone.send),
        tool_route("telegram_read", phone.read),
        _route("telegram_approve", approve),
        tool_route("mail_inbox", letters.inbox),
    ):
        context.route(route)
