"""A JSON-RPC client for an agent that is driven over its standard streams, a message a line."""

import itertools
from collections import deque
from collections.abc import Mapping

from daemon.agents.fields import Json
from daemon.agents.headless.process import AgentProcess, Row, masked_tail
from daemon.base.masking import excerpt
from daemon.base.tasks import wait_at_most

EXIT_PATIENCE = 3.0

_NOBODY = {"code": -32601, "message": "nobody can answer"}


class RpcError(Exception):
    """The agent refused a request, or has exited."""


class RpcClient:
    """For one reader at a time.

    Nobody is there to answer what the agent asks of its client. `refusals` has the result that says
    no, by method; any other request gets an error.
    """

    def __init__(self, process: AgentProcess, product: str, refusals: Mapping[str, Json]) -> None:
        self._process = process
        self._product = product
        self._refusals = refusals
        self._ids = itertools.count(1)
        self._early: deque[Row] = deque()  # notifications that came before a response

    async def call(self, method: str, params: Json) -> Row:
        number = next(self._ids)
        self._process.send({"id": number, "method": method, "params": params})
        while True:
            message = await self._receive()
            if "method" not in message and message.get("id") == number:
                break
            self._early.append(message)
        if "error" in message:
            raise RpcError(f"{method}: {excerpt(str(message['error'].get('message')), 500)}")
        return dict(message["result"])

    def notify(self, method: str) -> None:
        self._process.send({"method": method})

    async def notification(self) -> tuple[str, Row]:
        """The next one's method and parameters."""
        message = self._early.popleft() if self._early else await self._receive()
        return message.get("method", ""), message.get("params") or {}

    async def finish(self) -> None:
        """Let the agent save its state and exit by itself."""
        self._process.close_input()
        await wait_at_most(self._process.wait(), EXIT_PATIENCE)

    async def _receive(self) -> Row:
        while (message := await self._process.next_row()) is not None:
            if "id" not in message or "method" not in message:
                return message
            if refusal := self._refusals.get(message["method"]):
                self._process.send({"id": message["id"], "result": refusal})
            else:
                self._process.send({"id": message["id"], "error": _NOBODY})
        status = await self._process.wait()
        said = masked_tail(self._process.error_output, 900)
        raise RpcError(f"{self._product} exited with status {status}: {said}")
