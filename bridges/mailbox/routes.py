"""The protocol's routes, and what a named token may do on each."""

import re
import sqlite3
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from bridges.mailbox import wire
from bridges.mailbox.addresses import EVERYONE, Reader, normal, poses_as_owner
from bridges.mailbox.messages import Selection, view
from bridges.mailbox.office import Office
from daemon.base.clock import iso
from daemon.plugin import Forbidden, Invalid, Model, Principal, Refusal, Request, Route

LOOK_BACK_MS, LONGEST_LOOK_BACK_MS = 3_600_000, 7 * 86_400_000


def _digits(text: str, name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,400}", text):
        raise Invalid(f"{name} must be a whole number that is not negative")
    return int(text)


def _route(
    line: str,
    handler: Callable[..., Awaitable[Any]],
    summary: str,
    body: type[Model] | None = None,
    reply: type[Model] | None = wire.Noted,
    **more: Any,
) -> Route:
    async def handle(request: Request) -> Any:
        try:
            return await handler(request, *([await request.body(body)] if body else []))
        except sqlite3.OperationalError as error:
            cause = f"the database cannot be used: {error}"
            raise Refusal(cause, code="INTERNAL_ERROR", status=500) from None

    method, path = line.split()
    return Route(method, f"/mailbox/{path}", handle, "agent", summary, body, reply, **more)


class Routes:
    def __init__(self, office: Office) -> None:
        self._office, self._directory, self._store = office, office.directory, office.store
        self._messages, self._presence = office.messages, office.presence

    def all(self) -> list[Route]:
        back = {"query": ("sinceMs",)}
        return [
            _route("POST send", self._send, "Send mail", wire.Send, wire.Mail, status=201),
            _route("POST query", self._query, "Find mail", wire.Query, wire.MailList, **back),
            _route("POST check", self._check, "Take mail", wire.InboxCheck, wire.MailList, **back),
            _route("POST ack", self._ack, "Mark a message", wire.Ack, wire.Acked),
            _route("POST ack-many", self._ack_many, "Mark several", wire.Acks, wire.AckedMany),
            _route(
                "POST unread-count", self._unread, "Count mail", wire.UnreadQuery, wire.UnreadCount
            ),
            _route("POST agents/register", self._register, "Add an agent", wire.Registration),
            _route("POST agents/heartbeat", self._beat, "An agent is alive", wire.Heartbeat),
            _route("POST register-client", self._client, "Add a client", wire.ClientRegistration),
            _route("POST heartbeat", self._client_beat, "A client is alive", wire.ClientHeartbeat),
            _route("POST purge-clients", self._purge, "Forget stale clients", None, wire.Purged),
            _route("GET agents", self._agents, "Known agents", None, wire.MailAgentList),
            _route("GET agents/online", self._online, "Agents online", None, wire.MailAgentList),
            _route("GET events", self._events, "Server-sent events", None, None, **back),
        ]

    def _look_back(self, request: Request) -> str:
        """The time up to which things are hidden."""
        text = request.raw.query.get("sinceMs", str(LOOK_BACK_MS))
        span = min(_digits(text, "sinceMs"), LONGEST_LOOK_BACK_MS)
        return iso(self._office.context.now() - span / 1000) if span else ""

    def _entitled(self, name: str) -> Reader:
        """All that a named token may read under this name."""
        return self._directory.reader(name, self._directory.role(name))

    async def _send(self, request: Request, body: wire.Send) -> wire.Mail:
        self._directory.check_actor(request.principal, "from", body.from_)
        return self._office.send(body.model_copy(update={"to": normal(body.to)}))

    async def _query(self, request: Request, body: wire.Query) -> wire.MailList:
        to, name = normal(body.to), request.principal.name
        addresses, also_from = tuple({to, EVERYONE}) if to else (), ""
        if body.unread_by:
            self._directory.check_own(request.principal, "unreadBy", body.unread_by)
        if name and body.from_ != name:
            own = self._entitled(body.unread_by or name).addresses
            if not to:
                addresses, also_from = own, name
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
        data = [view(row, reader) for row in await self._messages.select(wanted)]
        return wire.MailList(data=data, count=len(data))

    async def _check(self, request: Request, body: wire.InboxCheck) -> wire.MailList:
        principal, name = request.principal, body.agent_id
        if poses_as_owner(name):  # the protocol lets its reserved names check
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
        outcome, data = body.outcome if body.completed else "", []
        with self._store.transaction(durable=bool(found) and (body.mark_read or body.completed)):
            # While the query ran, a hook or another check may have taken a message.
            for row in filter(None, (self._messages.get(row["id"]) for row in found)):
                if view(row).read_by.keys().isdisjoint(reader.names):
                    data.append(
                        self._office.mark(
                            row, reader, read=body.mark_read, completed=body.completed,
                            outcome=outcome,
                        )
                    )  # fmt: skip
        return wire.MailList(data=data, count=len(data))

    def _acknowledge(self, principal: Principal, acks: list[wire.Ack]) -> list[wire.Mail]:
        readers, updated = {}, []
        for name in {ack.reader_id for ack in acks}:
            self._directory.check_actor(principal, "readerId", name)
            readers[name] = self._entitled(name)
        with self._store.transaction(durable=True):
            for ack in acks:
                row, reader = self._messages.get(ack.message_id), readers[ack.reader_id]
                if row and (not principal.name or row["recipient"] in reader.addresses):
                    updated.append(
                        self._office.mark(
                            row, reader, read=ack.read, completed=ack.completed, outcome=ack.outcome
                        )
                    )
        return updated

    async def _ack(self, request: Request, body: wire.Ack) -> wire.Acked:
        return wire.Acked(updated=next(iter(self._acknowledge(request.principal, [body])), None))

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
        self._presence.register(body)
        return wire.Noted()

    async def _beat(self, request: Request, body: wire.Heartbeat) -> wire.Noted:
        self._directory.check_actor(request.principal, "agentId", body.agent_id)
        self._presence.beat(body)
        return wire.Noted()

    async def _client(self, request: Request, body: wire.ClientRegistration) -> wire.Noted:
        self._directory.check_own(request.principal, "clientId", body.client_id)
        self._presence.register_client(body.client_id)
        return wire.Noted()

    async def _client_beat(self, request: Request, body: wire.ClientHeartbeat) -> wire.Noted:
        self._directory.check_own(request.principal, "clientId", body.client_id)
        self._presence.client_beat(body.client_id)
        return wire.Noted()

    async def _purge(self, _: Request) -> wire.Purged:
        return wire.Purged(purged=self._presence.purge_clients())

    async def _agents(self, _: Request) -> wire.MailAgentList:
        agents = self._presence.agents()
        return wire.MailAgentList(data=agents, count=len(agents))

    async def _online(self, _: Request) -> wire.MailAgentList:
        agents = [agent for agent in self._presence.agents() if agent.online]
        return wire.MailAgentList(data=agents, count=len(agents))

    async def _events(self, request: Request) -> web.StreamResponse:
        last, name = request.raw.headers.get("Last-Event-ID"), request.principal.name
        return await self._office.stream.serve(
            request.raw,
            self._entitled(name) if name else None,
            _digits(last, "Last-Event-ID") if last else None,
            self._look_back(request),
        )
