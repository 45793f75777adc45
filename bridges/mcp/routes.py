"""What `nightdesk mcp` asks of the daemon. Every limit is enforced on this side."""

from collections.abc import Callable
from typing import Any

from bridges.mcp.callers import Callers, Clues
from bridges.mcp.letters import Letters
from bridges.mcp.phone import Phone
from bridges.mcp.tools import TOOLS
from daemon.plugin import Context, Conversation, Model, Request, Route


class Caller(Model):
    id: str
    agent: str
    session: str
    age: float


def serve(context: Context) -> None:
    callers, phone, letters = Callers(context), Phone(context), Letters(context)
    context.keep_running_on_new_settings()
    context.subscribe(callers.see, *callers.events)

    async def identify(request: Request) -> Caller:
        who = callers.identify(await request.body(Clues), request.principal)
        age = context.now() - who.started
        return Caller(id=who.id, agent=who.agent, session=who.session, age=age)

    async def leave(request: Request) -> dict[str, bool]:
        callers.leave(request.principal, request.params["session"])
        return {"ok": True}

    def tool_route(name: str, work: Callable[[Conversation, Any], Any] | None) -> Route:
        tool = TOOLS[name]

        async def handle(request: Request) -> Any:
            given: Any = await request.body(tool.input)
            who = callers.get(request.params["id"], request.principal)
            if work is None:
                return await phone.approve(who, given, request.principal.name)
            return work(who, given)

        path = f"/mcp/conversations/{{id}}/{name}"
        return Route("POST", path, handle, "agent", tool.description, tool.input)

    for route in (
        Route("POST", "/mcp/caller", identify, "agent", "Find a call's origin", Clues, Caller),
        Route("DELETE", "/mcp/sessions/{session}", leave, "agent", "A tool server has ended"),
        tool_route("telegram_send", phone.send),
        tool_route("telegram_read", phone.read),
        tool_route("telegram_approve", None),
        tool_route("mail_inbox", letters.inbox),
    ):
        context.route(route)
