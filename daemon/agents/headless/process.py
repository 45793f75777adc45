"""An agent's program while it runs. Every one that nightdesk talks to is started here."""

import asyncio
import contextlib
import json
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from typing import Any

from daemon.agents.fields import Json
from daemon.base.masking import mask
from daemon.execution.process import Tail, spawn

Row = dict[str, Any]

# Far more than is ever shown, so that a secret at the visible cut is still whole when it is masked.
ERRORS_KEPT = 2**16


class AgentProcess:
    """A child that prints a JSON object a line.

    Both of its pipes are read from start to end, whatever the caller does meanwhile. So it never
    blocks on a full one, and what it prints while it is being ended is kept.
    """

    def __init__(self, child: Process, ignored: bytes) -> None:
        assert child.stdin and child.stdout and child.stderr
        self.check: Callable[[Row], None] = lambda _: None  # may raise in place of handing one out
        self._child = child
        self._stdin = child.stdin
        self._stdout = child.stdout
        self._stderr = child.stderr
        self._ignored = ignored
        self._rows: asyncio.Queue[Row | None] = asyncio.Queue()  # None marks the end
        self._errors = Tail(ERRORS_KEPT)
        self._read_to_end = asyncio.Event()

    def write(self, content: bytes) -> None:
        self._stdin.write(content)

    def send(self, message: Json) -> None:
        self.write(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")

    def close_input(self) -> None:
        self._stdin.close()

    async def rows(self) -> AsyncIterator[Row]:
        while (row := await self.next_row()) is not None:
            yield row

    async def next_row(self) -> Row | None:
        """None once its output has ended."""
        row = await self._rows.get()
        if row is None:
            self._rows.put_nowait(None)
        else:
            self.check(row)
        return row

    def unread_rows(self) -> Iterator[Row]:
        """What it printed after the caller stopped listening."""
        while not self._rows.empty():
            if row := self._rows.get_nowait():
                yield row

    async def wait(self) -> int:
        """Its exit status. `error_output` is complete by then."""
        await self._read_to_end.wait()
        return await self._child.wait()

    @property
    def error_output(self) -> str:
        """The end of its standard error, not yet masked. Show it through `masked_tail`."""
        return self._errors.text()

    async def read_pipes(self) -> None:
        try:
            # `spawn` drains the pipes of a child that is slow to die, and a stream takes only one
            # reader at a time.
            with contextlib.suppress(RuntimeError):
                await asyncio.gather(self._read_rows(), self._read_errors())
        finally:
            self._read_to_end.set()

    async def _read_rows(self) -> None:
        try:
            while not self._stdout.at_eof():
                # A launcher's banner is no JSON, and a tool's output may be past the line limit.
                with contextlib.suppress(ValueError, RecursionError):
                    self._take(await self._stdout.readline())
        finally:
            self._rows.put_nowait(None)

    def _take(self, line: bytes) -> None:
        if self._ignored and self._ignored in line[:64]:
            return
        if isinstance(row := json.loads(line), dict):
            self._rows.put_nowait(row)

    async def _read_errors(self) -> None:
        while chunk := await self._stderr.read(2**16):
            self._errors.add(chunk)


@contextlib.asynccontextmanager
async def start_process(
    argv: Sequence[str],
    *,
    cwd: str,
    env: Mapping[str, str],
    ignored: bytes = b"",
    pass_fds: Sequence[int] = (),
) -> AsyncIterator[AgentProcess]:
    """Its whole tree of processes is gone when the block is left.

    A line that has `ignored` near its start is dropped without being parsed.
    """
    reading: asyncio.Task[None] | None = None
    try:
        async with spawn(argv, cwd=cwd, env=env, stdin=PIPE, pass_fds=pass_fds) as child:
            process = AgentProcess(child, ignored)
            reading = asyncio.create_task(process.read_pipes())
            yield process
    finally:
        if reading:
            await reading  # its pipes are closed by now


def options(**values: str | None) -> list[str]:
    """`--NAME=VALUE` for each that is set. In that form no value can pass for an option."""
    return [f"--{name}={value}" for name, value in values.items() if value]


def masked_tail(output: str, length: int) -> str:
    """Mask, then cut: a secret that is cut in half would no longer be recognised."""
    return mask(output).strip()[-length:]
