"""What `nightdesk mcp` asks of the daemon. Every limit is enforced on this side."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from bridges.mcp import inbox
from bridges.mcp.callers import Callers, Clues
from bridges.mcp.jobs import JobTools
from bridges.mcp.phone import PhoneTools
from bridges.mcp.settings import Settings
from bridges.mcp.tools import TOOLS, TelegramApprove
from daemon.plugin import Channel, Context, Conversation, Model, Request, Route

Json = dict[str, Any]


class Caller(Model):
    id: str
    agent: str
    session: str
    age: float


class ChannelList(Model):
    channels: list[str]


def serve(context: Context[Settings]) -> None:
    callers = Callers(context)
    context.keep_running_on_new_settings()
    context.subscribe(callers.see, *callers.follows)
    for route in (*_session_routes(context, callers), *_tool_routes(context, callers)):
        context.route(route)


def _session_routes(context: Context[Settings], callers: Callers) -> list[Route]:
    async def identify(request: Request) -> Caller:
        who = callers.identify(await request.body(Clues), request.principal)
        age = context.now() - who.started
        return Caller(id=who.id, agent=who.agent, session=who.session, age=age)

    async def leave(request: Request) -> dict[str, bool]:
        callers.leave(request.principal, request.params["session"])
        return {"ok": True}

    async def channels(_: Request) -> ChannelList:
        return ChannelList(channels=sorted(context.providers(Channel)))

    route = partial(Route, access="agent")
    return [
        route(
            "POST",
            "/mcp/caller",
            identify,
            summary="Find a call's origin",
            body=Clues,
            reply=Caller,
        ),
        route("DELETE", "/mcp/sessions/{session}", leave, summary="A tool server has ended"),
        route("GET", "/mcp/channels", channels, summary="Ways to the owner", reply=ChannelList),
    ]


def _tool_routes(context: Context[Settings], callers: Callers) -> list[Route]:
    jobs = JobTools(context)
    phone = PhoneTools(context)

    def caller(request: Request) -> Conversation:
        return callers.get(request.params["id"], request.principal)

    def immediate(name: str, work: Callable[[Conversation, Any], Json]) -> Route:
        async def handle(request: Request) -> Json:
            return work(caller(request), await request.body(TOOLS[name].input))

        return _tool_route(name, handle)

    async def approve(request: Request) -> Json:
        given = await request.body(TelegramApprove)
        return await phone.approve(caller(request), given, request.principal.name)

    return [
        immediate("cron_schedule", jobs.cron_schedule),
        immediate("cron_cancel", jobs.cron_cancel),
        immediate("cron_list", jobs.cron_list),
        immediate("watch_start", jobs.watch_start),
        immediate("watch_stop", jobs.watch_stop),
        immediate("watch_list", jobs.watch_list),
        immediate("telegram_send", phone.send),
        immediate("telegram_read", phone.read),
        _tool_route("telegram_approve", approve),
        immediate("mail_inbox", partial(inbox.unread, context)),
    ]


def _tool_route(name: str, handler: Callable[[Request], Awaitable[Json]]) -> Route:
    tool = TOOLS[name]
    path = f"/mcp/conversations/{{id}}/{name}"
    return Route("POST", path, handler, access="agent", summary=tool.description, body=tool.input)
