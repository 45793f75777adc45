"""The protocol's routes, and what a named token may do on each."""

import re
import sqlite3
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from bridges.mailbox import wire
from bridges.mailbox.addresses import EVERYONE, Reader, normalized, poses_as_owner
from bridges.mailbox.messages import Selection
from bridges.mailbox.service import Mailbox
from daemon.base.clock import iso
from daemon.plugin import Context, Forbidden, Invalid, Model, Principal, Refusal, Request, Route

LOOK_BACK_MS = 3_600_000
LONGEST_LOOK_BACK_MS = 7 * 86_400_000


def _digits(text: str, name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,400}", text):
        raise Invalid(f"{name} must be a whole number that is not negative")
    return int(text)


def _route(
    method_and_path: str,
    handler: Callable[..., Awaitable[Any]],
    summary: str,
    *,
    body: type[Model] | None = None,
    reply: type[Model] | None = wire.Noted,
    query: tuple[str, ...] = (),
    status: int = 200,
) -> Route:
    """With a `body`, the handler gets the checked body after the request."""

    async def handle(request: Request) -> Any:
        try:
            if body:
                return await handler(request, await request.body(body))
            return await handler(request)
        except sqlite3.OperationalError as error:
            cause = f"the database cannot be used: {error}"
            raise Refusal(cause, code="INTERNAL_ERROR", status=500) from None

    method, path = method_and_path.split()
    return Route(
        method,
        f"/mailbox/{path}",
        handle,
        access="agent",
        summary=summary,
        body=body,
        reply=reply,
        query=query,
        status=status,
    )


class Routes:
    """The shared token may act under any name. A named token may act and read only as itself."""

    def __init__(self, context: Context, mailbox: Mailbox) -> None:
        self._store = context.store
        self._now = context.now
        self._mailbox = mailbox
        self._directory = mailbox.directory
        self._messages = mailbox.messages
        self._roster = mailbox.roster

    def all(self) -> list[Route]:
        since = ("sinceMs",)
        return [
            _route(
                "POST send", self._send, "Send mail", body=wire.Send, reply=wire.Mail, status=201
            ),
            _route(
                "POST query",
                self._query,
                "Find mail",
                body=wire.Query,
                reply=wire.MailList,
                query=since,
            ),
            _route(
                "POST check",
                self._check,
                "Take mail",
                body=wire.InboxCheck,
                reply=wire.MailList,
                query=since,
            ),
            _route("POST ack", self._ack, "Mark a message", body=wire.Ack, reply=wire.Acked),
            _route(
                "POST ack-many",
                self._ack_many,
                "Mark several",
                body=wire.Acks,
                reply=wire.AckedMany,
            ),
            _route(
                "POST unread-count",
                self._unread,
                "Count mail",
                body=wire.UnreadQuery,
                reply=wire.UnreadCount,
            ),
            _route("POST agents/register", self._register, "Add an agent", body=wire.Registration),
            _route("POST agents/heartbeat", self._beat, "An agent is alive", body=wire.Heartbeat),
            _route(
                "POST register-client",
                self._register_client,
                "Add a client",
                body=wire.ClientRegistration,
            ),
            _route(
                "POST heartbeat", self._client_beat, "A client is alive", body=wire.ClientHeartbeat
            ),
            _route("POST purge-clients", self._purge, "Forget stale clients", reply=wire.Purged),
            _route("GET agents", self._agents, "Known agents", reply=wire.MailAgentList),
            _route("GET agents/online", self._online, "Agents online", reply=wire.MailAgentList),
            _route("GET events", self._events, "Server-sent events", reply=None, query=since),
        ]

    def _look_back(self, request: Request) -> str:
        """The time up to which things are hidden. With `sinceMs=0`, nothing is."""
        text = request.raw.query.get("sinceMs", str(LOOK_BACK_MS))
        span = min(_digits(text, "sinceMs"), LONGEST_LOOK_BACK_MS)
        return iso(self._now() - span / 1000) if span else ""

    def _entitled(self, name: str) -> Reader:
        """All that a named token may read under this name."""
        return self._directory.reader(name, self._directory.role(name))

    async def _send(self, request: Request, body: wire.Send) -> wire.Mail:
        self._directory.check_actor(request.principal, "from", body.from_)
        return self._mailbox.send(body.model_copy(update={"to": normalized(body.to)}))

    async def _query(self, request: Request, body: wire.Query) -> wire.MailList:
        to = normalized(body.to)
        name = request.principal.name
        addresses = tuple({to, EVERYONE}) if to else ()
        also_from = ""
        if body.unread_by:
            self._directory.check_own(request.principal, "unreadBy", body.unread_by)
        # A named token sees all that it sent. Of other mail, it sees only what is addressed to it.
        if name and body.from_ != name:
            own = self._entitled(body.unread_by or name).addresses
            if not to:
                addresses = own
                also_from = name
            elif to not in own:
                self._directory.check_own(request.principal, "to", to)
        viewer = body.unread_by or to
        reader = self._directory.reader(viewer) if viewer else None
        wanted = Selection(
            addresses=addresses,
            also_from=also_from,
            sender=body.from_,
            unread_by=reader if body.unread_by else None,
            viewer=reader,
            incomplete=body.incomplete_only,
            type=body.type,
            min_priority=body.min_priority,
            after=max(body.since, self._look_back(request)),
            limit=body.limit,
        )
        data = [message.view(reader) for message in await self._messages.select(wanted)]
        return wire.MailList(data=data, count=len(data))

    async def _check(self, request: Request, body: wire.InboxCheck) -> wire.MailList:
        principal = request.principal
        name = body.agent_id
        # The protocol lets its reserved names check mail, so only the owner's name is guarded.
        if poses_as_owner(name):
            self._directory.check_actor(principal, "agentId", name)
        self._directory.check_own(principal, "agentId", name)
        if principal.name and body.base_id not in ("", name, self._directory.role(name)):
            raise Forbidden(f"baseId: this token's role is {self._directory.role(name)!r}")
        reader = self._directory.reader(name, body.base_id)
        wanted = Selection(
            addresses=reader.addresses,
            not_from=reader.names,
            unread_by=reader,
            after=self._look_back(request),
            limit=body.limit,
        )
        found = await self._messages.select(wanted)
        outcome = body.outcome if body.completed else ""
        data = []
        with self._store.transaction(durable=bool(found) and (body.mark_read or body.completed)):
            for candidate in found:
                # While the query ran, a hook or another check may have taken the message.
                message = self._messages.get(candidate.id)
                if message is None or message.is_read_by(reader):
                    continue
                marked = self._mailbox.mark(
                    message, reader, read=body.mark_read, completed=body.completed, outcome=outcome
                )
                data.append(marked)
        return wire.MailList(data=data, count=len(data))

    def _acknowledge(self, principal: Principal, acks: list[wire.Ack]) -> list[wire.Mail]:
        readers = {}
        updated = []
        for name in {ack.reader_id for ack in acks}:
            self._directory.check_actor(principal, "readerId", name)
            readers[name] = self._entitled(name)
        with self._store.transaction(durable=True):
            for ack in acks:
                message = self._messages.get(ack.message_id)
                reader = readers[ack.reader_id]
                if message is None or (
                    principal.name and message.recipient not in reader.addresses
                ):
                    continue
                marked = self._mailbox.mark(
                    message, reader, read=ack.read, completed=ack.completed, outcome=ack.outcome
                )
                updated.append(marked)
        return updated

    async def _ack(self, request: Request, body: wire.Ack) -> wire.Acked:
        updated = self._acknowledge(request.principal, [body])
        return wire.Acked(updated=updated[0] if updated else None)

    async def _ack_many(self, request: Request, body: wire.Acks) -> wire.AckedMany:
        updated = self._acknowledge(request.principal, body.acks)
        return wire.AckedMany(updated=updated, count=len(updated))

    async def _unread(self, request: Request, body: wire.UnreadQuery) -> wire.UnreadCount:
        self._directory.check_own(request.principal, "forAgentId", body.for_agent_id)
        who = self._directory.reader(body.for_agent_id)
        wanted = Selection(addresses=who.addresses, unread_by=who, viewer=who, incomplete=True)
        return wire.UnreadCount(count=await self._messages.count(wanted))

    async def _register(self, request: Request, body: wire.Registration) -> wire.Noted:
        self._directory.check_actor(request.principal, "agentId", body.agent_id)
        self._roster.register(body)
        return wire.Noted()

    async def _beat(self, request: Request, body: wire.Heartbeat) -> wire.Noted:
        self._directory.check_actor(request.principal, "agentId", body.agent_id)
        self._roster.beat(body)
        return wire.Noted()

    async def _register_client(self, request: Request, body: wire.ClientRegistration) -> wire.Noted:
        self._directory.check_own(request.principal, "clientId", body.client_id)
        self._roster.register_client(body.client_id)
        return wire.Noted()

    async def _client_beat(self, request: Request, body: wire.ClientHeartbeat) -> wire.Noted:
        self._directory.check_own(request.principal, "clientId", body.client_id)
        self._roster.client_beat(body.client_id)
        return wire.Noted()

    async def _purge(self, _: Request) -> wire.Purged:
        return wire.Purged(purged=self._roster.purge_clients())

    async def _agents(self, _: Request) -> wire.MailAgentList:
        agents = self._roster.agents()
        return wire.MailAgentList(data=agents, count=len(agents))

    async def _online(self, _: Request) -> wire.MailAgentList:
        agents = [agent for agent in self._roster.agents() if agent.online]
        return wire.MailAgentList(data=agents, count=len(agents))

    async def _events(self, request: Request) -> web.StreamResponse:
        last = request.raw.headers.get("Last-Event-ID")
        name = request.principal.name
        return await self._mailbox.stream.serve(
            request.raw,
            only=self._entitled(name) if name else None,
            last_id=_digits(last, "Last-Event-ID") if last else None,
            after=self._look_back(request),
        )
