"""A client for `codex app-server`: JSON-RPC, a line a message, on its standard streams."""

import asyncio
import contextlib
import itertools
import json
from asyncio.subprocess import PIPE, Process
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from daemon.execution.process import spawn
from daemon.plugin import excerpt

Json = dict[str, Any]

EXIT_PATIENCE = 3.0
_DECLINED: dict[str, Json] = {
    "item/commandExecution/requestApproval": {"decision": "decline"},
    "item/fileChange/requestApproval": {"decision": "decline"},
    "mcpServer/elicitation/request": {"action": "decline"},
}


class ServerError(Exception):
    """Codex refused a request, or has exited."""


class AppServer:
    """For one reader at a time. Whatever Codex asks of its client is refused."""

    def __init__(self, process: Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process, self._input, self._output = process, process.stdin, process.stdout
        self._ids = itertools.count(1)
        self._early: deque[Json] = deque()  # notifications that came before a response
        self.complaints = asyncio.create_task(_last_lines(process.stderr))

    async def call(self, method: str, params: Mapping[str, Any]) -> Json:
        self.send(id=(number := next(self._ids)), method=method, params=params)
        while "method" in (message := await self._receive()) or message.get("id") != number:
            self._early.append(message)
        if "error" in message:
            raise ServerError(f"{method}: {excerpt(str(message['error'].get('message')), 500)}")
        return dict(message["result"])

    async def notification(self) -> tuple[str, Json]:
        message = self._early.popleft() if self._early else await self._receive()
        return message.get("method", ""), message.get("params") or {}

    async def hooks(self, cwd: str) -> list[Json]:
        """Every hook that Codex knows of in that directory, with its trust."""
        return list((await self.call("hooks/list", {"cwds": [cwd]}))["data"][0]["hooks"])

    async def finish(self) -> None:
        """Let it save its state and exit by itself."""
        self._input.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), EXIT_PATIENCE)

    def send(self, **message: object) -> None:
        self._input.write(json.dumps(message).encode() + b"\n")

    async def _receive(self) -> Json:
        while True:
            try:
                if not (line := await self._output.readline()):
                    status, said = await self._process.wait(), await self.complaints
                    raise ServerError(f"Codex exited with status {status}: {excerpt(said, 1000)}")
                message = json.loads(line)
            except ValueError:  # a launcher's banner, or a tool's output past the line limit
                continue
            if not isinstance(message, dict):
                continue
            if "id" not in message or "method" not in message:
                return message
            if declined := _DECLINED.get(message["method"]):
                self.send(id=message["id"], result=declined)
            else:
                self.send(id=message["id"], error={"code": -32601, "message": "nobody can answer"})


async def _last_lines(stream: asyncio.StreamReader) -> str:
    lines: deque[bytes] = deque(maxlen=4)
    with contextlib.suppress(RuntimeError):  # `spawn` reads the rest when the server is ended
        while not stream.at_eof():
            with contextlib.suppress(ValueError):
                lines.append(await stream.readline())
    return b"".join(lines).decode(errors="replace").strip()


@contextlib.asynccontextmanager
async def started(
    program: str, overrides: Sequence[str], *, cwd: str, env: Mapping[str, str]
) -> AsyncIterator[AppServer]:
    """`overrides` are TOML assignments. They outrank the user's and the repository's settings."""
    argv = [program, "app-server", *(word for item in overrides for word in ("-c", item))]
    async with spawn(argv, cwd=cwd, env=env, stdin=PIPE) as process:
        server = AppServer(process)
        await server.call("initialize", {"clientInfo": {"name": "nightdesk", "version": "1"}})
        server.send(method="initialized")
        yield server
