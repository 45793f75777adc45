"""A cell's way to the model. The credential is added here, and the spend is counted here."""

import asyncio
import contextlib
import json
import socket
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from aiohttp import web

from daemon.agents.confined.model_api import Credential, ModelApi, ModelRequest, Passage
from daemon.agents.confined.model_replies import headers_to_pass, pieces, without_secrets
from daemon.agents.confined.model_requests import read_request
from daemon.agents.confined.spending import Bill
from daemon.agents.confined.uplink import NotSent
from daemon.agents.headless.turn import HeadlessTurn
from daemon.base.errors import ConfigError, Invalid, Refusal
from daemon.base.masking import excerpt
from daemon.base.tasks import TaskSet, despite_cancellation
from daemon.budget.model import Usage
from daemon.conversations.model import Conversation, find_project
from daemon.execution.doors import MODEL_PORT, Opening, http_door

if TYPE_CHECKING:
    import httpx

MODEL_URL = f"http://127.0.0.1:{MODEL_PORT}"  # as the cell sees it
PLACEHOLDER = "nightdesk-placeholder"  # stands in for a key or a token
AT_ONCE = 16  # requests in flight, and so the most replies by which a ceiling can be overshot
GRACE = 3.0  # for replies in flight to end after their turn. The rest are broken off and estimated


@dataclass(frozen=True)
class _Head:
    status: int
    headers: dict[str, str]


# What goes back to the caller: a head, the body in parts, and None. A Refusal ends it early.
_Outbox = asyncio.Queue[_Head | bytes | Refusal | None]


class ModelDoor:
    """Give its `opening` to `turn.start`. After that block, all that was spent is in the ledger.

    Each exchange with the vendor is a task that neither waits for its caller nor ends with it.
    A reply's usage is recorded before the caller gets the event that tells of it.
    """

    def __init__(self, turn: HeadlessTurn[Any], api: ModelApi) -> None:
        self.opening = Opening(doors={MODEL_PORT: self._serve})
        self.login_failed = False  # the latest answer was a 401 that no renewal could mend
        self._turn = turn
        self._bills: set[Bill] = set()  # of the replies in flight
        self._context = turn.context
        self._api = api
        self._exchanges = TaskSet()
        self._room = asyncio.Semaphore(AT_ONCE)
        self._shut = False  # the turn is over, or the ledger has failed

    async def counted(self, call: str = "") -> None:
        """For a hook: wait until the reply in flight that holds this id of a call is counted.

        An agent may start a call before its reply has ended. With no id, all replies are awaited.
        """
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(GRACE):
                for bill in [bill for bill in self._bills if bill.mentions(call)]:
                    await bill.closed.wait()

    @contextlib.asynccontextmanager
    async def _serve(self, listener: socket.socket) -> AsyncIterator[None]:
        try:
            async with http_door(self._answer)(listener):
                yield
        finally:
            await despite_cancellation(self._close())

    async def _close(self) -> None:
        self._shut = True
        await self._exchanges.wait(GRACE)
        await self._exchanges.close()
        await self._api.uplink.close()

    async def _answer(self, incoming: web.BaseRequest) -> web.StreamResponse:
        try:
            outbox = await self._begin(incoming)
            head = await outbox.get()
            if isinstance(head, Refusal):
                raise head
        except Refusal as refusal:
            body = self._api.error(refusal.status, excerpt(str(refusal), 1000))
            return web.json_response(body, status=refusal.status)
        assert isinstance(head, _Head)
        response = web.StreamResponse(status=head.status, headers=head.headers)
        with contextlib.suppress(ConnectionError):
            await response.prepare(incoming)
            while isinstance(part := await outbox.get(), bytes):
                await response.write(part)
            if part and incoming.transport:  # or half a reply would pass for a whole one
                incoming.transport.close()
        return response

    async def _begin(self, incoming: web.BaseRequest) -> _Outbox:
        await self._room.acquire()
        try:
            request, content = await read_request(incoming, self._api)
            passage = await asyncio.to_thread(self._api.admit, request)
            if passage.body is not None:
                content = (await asyncio.to_thread(json.dumps, passage.body)).encode()
            self._check_open()
        except BaseException:
            self._room.release()
            raise
        outbox = _Outbox()
        exchange = self._exchanges.start(self._exchange(request, content, passage, outbox))
        exchange.add_done_callback(lambda _: self._room.release())
        return outbox

    def _check_open(self) -> None:
        if self._shut or self._turn.stopping:
            raise Invalid("nightdesk is ending this turn")
        if ceiling := self._turn.request.ceiling():
            raise Invalid(ceiling.message)

    async def _exchange(
        self, request: ModelRequest, content: bytes, passage: Passage, outbox: _Outbox
    ) -> None:
        try:
            credential = passage.credential or await self._api.credential(None)
            answer = await self._ask(request, content, passage, credential, outbox)
            if answer and (renewed := await self._api.credential(credential)) != credential:
                answer = await self._ask(request, content, passage, renewed, outbox)
            self.login_failed = bool(answer)
            for part in (*answer, None):
                outbox.put_nowait(part)
        except Refusal as refusal:
            self.login_failed = refusal.status == 401
            outbox.put_nowait(refusal)
        except Exception as error:
            self._context.log.error("the model's door failed", exc_info=error)
            outbox.put_nowait(Refusal("nightdesk could not relay this; see its log", status=500))

    async def _ask(
        self,
        request: ModelRequest,
        content: bytes,
        passage: Passage,
        credential: Credential,
        outbox: _Outbox,
    ) -> list[_Head | bytes]:
        """Relay the reply. A 401 is returned instead, since another credential may do."""
        self._check_open()
        headers = {
            **request.headers,
            **({"content-type": "application/json"} if content else {}),
            **{name.lower(): value for name, value in credential.headers.items()},
            "accept-encoding": "identity",
        }
        url = passage.url
        if request.query:
            url += ("&" if "?" in url else "?") + urlencode(request.query)
        bill = Bill(passage.tally, len(content), self._record) if passage.tally else None
        if bill:
            self._bills.add(bill)
        try:
            asking = self._api.uplink.stream(request.method, url, headers=headers, content=content)
            async with asking as reply:
                if bill and not reply.is_success:
                    bill.waived = True
                return await self._relay(reply, credential, bill, outbox)
        except (NotSent, ConfigError):
            if bill:
                bill.waived = True
            raise
        finally:
            if bill:
                await despite_cancellation(self._pay(bill))

    async def _pay(self, bill: Bill) -> None:
        try:
            await bill.close()
        finally:
            self._bills.discard(bill)
            bill.closed.set()

    async def _relay(
        self, reply: "httpx.Response", credential: Credential, bill: Bill | None, outbox: _Outbox
    ) -> list[_Head | bytes]:
        status = reply.status_code
        if 300 <= status < 400 and status != 304:
            raise Invalid(f"the model's address answers with a redirect ({status}): correct it")
        self._note(status, dict(reply.headers))
        head = _Head(status, headers_to_pass(reply.headers, credential))
        if status == 401:
            return [head, without_secrets(await reply.aread(), credential)]
        outbox.put_nowait(head)
        async for piece in pieces(reply.aiter_bytes()):
            if bill and not bill.waived:
                await bill.see(piece)
            is_error = not reply.is_success or piece.tells_of_error
            content = without_secrets(piece.content, credential) if is_error else piece.content
            outbox.put_nowait(content)
        return []

    def _note(self, status: int, headers: dict[str, str]) -> None:
        self._api.heard(status, headers)
        with contextlib.suppress(LookupError, ValueError):
            for quota in self._api.quotas(headers):
                self._context.budget.record_quota(self._context.name, quota)

    async def _record(self, usages: Sequence[Usage]) -> None:
        try:
            await self._context.budget.record(self._turn.who or self._nameless(), usages)
        except Exception:
            self._shut = True  # no ceiling would hold
            raise

    def _nameless(self) -> Conversation:
        """Until the agent has named its conversation, the spend is only the run's."""
        ref, now = self._turn.ref, self._context.now()
        return Conversation(
            id="",
            host="",
            agent=ref.agent,
            session="",
            project=find_project(ref.cwd),
            cwd=ref.cwd,
            state="working",
            turn=0,
            turn_started=None,
            started=now,
            seen=now,
            focus="",
            run=ref.run,
            halted=False,
        )
