"""Child processes for work that would stall the event loop.

A thread would not do: parsing and regular expressions hold the interpreter's lock until they are
finished, and a thread cannot be stopped. A worker starts when it is needed and leaves when it has
been idle for a while, so a daemon that sees nothing large has none.
"""

import asyncio
import math
import os
import pickle
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from typing import Any, TypeVar

from daemon.base import log
from daemon.base.errors import Refusal
from daemon.base.masking import adopt_secrets, known_secrets
from daemon.execution.process import base_environment

T = TypeVar("T")

MOST_WORKERS = 3
IDLE = 120.0
SHORT_TEXT = 16 * 1024
_SIZE_BYTES = 8
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class WorkFailed(Exception):
    """The work ran out of time, raised, or lost its process."""


class Workers:
    """A small pool of processes. Orders and results are pickles, each preceded by its size."""

    def __init__(self, most: int = MOST_WORKERS, *, idle: float | None = None) -> None:
        self._slots = asyncio.Semaphore(most)
        self._longest_idle = idle
        self._idle: dict[Process, asyncio.TimerHandle] = {}  # each with the timer that ends it

    async def run(
        self, function: Callable[..., T], *arguments: object, patience: float, spare: int = 0
    ) -> T:
        """Call a module's function in a worker. All that goes there and back must be picklable.

        `patience` is in seconds, and includes the wait for a free worker. A `Refusal` rises as it
        is; any other failure is `WorkFailed`. Long work can leave `spare` idle workers to others,
        who then need not wait for one to start.
        """
        order = pickle.dumps((function, arguments, known_secrets(), patience))
        try:
            async with asyncio.timeout(patience), self._slots:
                result = await self._exchange(order, spare)
        except TimeoutError:
            raise WorkFailed(f"it took longer than {patience:g} s") from None
        except (OSError, asyncio.IncompleteReadError) as error:
            raise WorkFailed("its worker process failed") from error
        if isinstance(result, Refusal | WorkFailed):
            raise result
        return result  # type: ignore[no-any-return]

    async def masked(self, mask: Callable[[str], str], text: str) -> str:
        """A request's text, masked on the spot if it is short, and else in a worker."""
        if len(text) <= SHORT_TEXT:
            return mask(text)
        try:
            return await self.run(mask, text, patience=30)
        except WorkFailed as failure:
            message = f"this long text could not be masked: {failure}"
            raise Refusal(message, code="INTERNAL_ERROR", status=500) from None

    async def close(self) -> None:
        for worker in list(self._idle):
            self._dismiss(worker)
            await worker.wait()

    async def _exchange(self, order: bytes, spare: int) -> Any:
        worker = await self._take(spare)
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(len(order).to_bytes(_SIZE_BYTES))
            worker.stdin.write(order)
            size = int.from_bytes(await worker.stdout.readexactly(_SIZE_BYTES))
            result = pickle.loads(await worker.stdout.readexactly(size))
        except BaseException:
            if worker.returncode is None:
                worker.kill()
            raise
        idle = self._longest_idle or IDLE
        self._idle[worker] = asyncio.get_running_loop().call_later(idle, self._dismiss, worker)
        return result

    async def _take(self, spare: int) -> Process:
        while len(self._idle) > spare:
            worker, dismissal = self._idle.popitem()
            dismissal.cancel()
            if worker.returncode is None:
                return worker
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-c", _START, *map(os.path.abspath, sys.path)),
            cwd="/",
            env=base_environment(),
            stdin=PIPE,
            stdout=PIPE,
            start_new_session=True,  # Ctrl-C is for the daemon, whose end the worker notices
        )

    def _dismiss(self, worker: Process) -> None:
        self._idle.pop(worker).cancel()
        assert worker.stdin
        worker.stdin.close()


def serve() -> None:
    """A worker's life. It ends when the daemon closes its input, or dies."""
    orders = sys.stdin.buffer
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever is printed must not be taken for a result
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.nice(5)  # with every core busy, the daemon's own calls come first
    log.configure("warning")
    while size := int.from_bytes(orders.read(_SIZE_BYTES)):
        if len(order := orders.read(size)) < size:
            return
        result = _carry_out(order)
        results.write(len(result).to_bytes(_SIZE_BYTES) + result)
        results.flush()


def _carry_out(order: bytes) -> bytes:
    try:
        function, arguments, secrets, patience = pickle.loads(order)
        adopt_secrets(secrets)
        signal.alarm(math.ceil(patience))  # ends work that runs on after the daemon has died
        return pickle.dumps(function(*arguments))
    except Refusal as refusal:
        return pickle.dumps(refusal)
    except Exception as error:
        log.logger("workers").exception("work failed")
        return pickle.dumps(WorkFailed(f"it failed with {type(error).__name__}"))
    finally:
        signal.alarm(0)
