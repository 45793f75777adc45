"""Keeps each plug-in in the mode that its flag asks for, and restarts one that crashes."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from daemon.base.errors import ConfigError, Disabled, Refusal, Unreachable
from daemon.base.log import logger
from daemon.base.masking import excerpt
from daemon.config.manifest import Manifest, read_settings
from daemon.config.model import Live, Mode
from daemon.events.data import EventData
from daemon.events.kinds import PluginFailed, PluginStarted, PluginStopped
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.runtime.context import Context, Reason

State = Literal["off", "running", "failed"]
# From a plug-in's name, whether it runs in shadow, its settings, and whom to tell of a crash.
MakeContext = Callable[[str, bool, Any, Callable[[BaseException], object]], Context[Any]]

SETUP_PATIENCE = 10.0
RECONCILE_PATIENCE = 1.5
LONGEST_BACKOFF = 60.0
STEADY = 120.0  # running this long, it has recovered

log = logger("plugins")


@dataclass(frozen=True, kw_only=True)
class Hosting:
    """All that running a plug-in takes of the core."""

    make_context: MakeContext
    events: Events
    notices: Notices
    live: Live
    config_file: Path


class Slot:
    """The place of one plug-in, whether that runs or not.

    Only `run` sets it up and unloads it, so the two never overlap. Whatever wants a change, such
    as a reload or a crash, leaves word and wakes that loop.
    """

    def __init__(self, manifest: Manifest, hosting: Hosting) -> None:
        self.manifest = manifest
        self.state: State = "off"
        self.error = ""
        self.context: Context[Any] | None = None
        self.settled = asyncio.Event()  # set while there is nothing left to do
        self._name = manifest.name
        self._hosting = hosting
        self._woken = asyncio.Event()
        self._applied: tuple[Mode, object] | None = None  # the mode and table last tried
        self._crash: BaseException | None = None  # one that is not yet dealt with
        self._failures = 0  # since it last ran steadily
        self._ending = False

    @property
    def mode(self) -> Mode:
        return self._hosting.live.current.modes[self._name]

    @property
    def is_channel(self) -> bool:
        return self.context is not None and self.context.is_channel

    def wake(self) -> None:
        self.settled.clear()
        self._woken.set()

    def end(self) -> None:
        """Have `run` unload the plug-in and return."""
        self._ending = True
        self.wake()

    async def run(self) -> None:
        while not self._ending:
            self._woken.clear()
            pause = await self._step()
            if not self._woken.is_set():
                self.settled.set()
            try:
                await asyncio.wait_for(self._woken.wait(), pause)
            except TimeoutError:
                self._pause_is_over()
        await self._unload("shutdown")

    async def _step(self) -> float | None:
        """Do what is due. Returns how long until the next step, if one is due by itself."""
        wanted = (self.mode, self._hosting.live.current.tables[self._name])
        if not self._crash and wanted != self._applied:
            self._applied = wanted
            try:
                await self._apply(*wanted)
            except ConfigError as error:
                # A channel stays up on its last good settings, or nobody would hear of this.
                if not self.is_channel:
                    await self._unload("failure")
                self._fail(f"{self._hosting.config_file}: {error}")
                return None  # only an edit can help
            except (Exception, SystemExit) as error:
                self._crash = error
        if self._crash:
            await self._clear_up_after(self._crash)
        if not self._failures:
            return None
        if self.state == "running":
            return STEADY
        doublings = min(self._failures - 1, 9)
        return min(2.0**doublings, LONGEST_BACKOFF)

    def _pause_is_over(self) -> None:
        if self.state == "running":
            self._failures = 0
            with _despite_the_store():
                self._hosting.notices.recovered("plugins", self._name)
        else:
            self._applied = None  # so that the next step sets it up again

    async def _apply(self, mode: Mode, table: object) -> None:
        shadow = mode == "shadow"
        # A bridge only says and changes things, so in shadow nothing is left for it to do.
        if mode == "off" or (shadow and self.manifest.kind == "bridge"):
            await self._unload("off")
            self.state = "off"
            self._failures = 0
        else:
            await self._run_with(mode, read_settings(self.manifest, table))
            self.state = "running"
        self.error = ""
        if not self._failures:
            self._hosting.notices.recovered("plugins", self._name)

    async def _run_with(self, mode: Mode, settings: object) -> None:
        shadow = mode == "shadow"
        running = self.context
        if running is None or running.shadow != shadow:
            await self._unload("off")
        elif running.follows_settings or running.settings == settings:
            running.settings = settings
            running.on_new_settings()
            return
        else:
            await self._unload("reload")
        self.context = self._hosting.make_context(self._name, shadow, settings, self._crashed)
        async with asyncio.timeout(SETUP_PATIENCE):
            await self.manifest.load(":setup")(self.context)
        self._record(PluginStarted(mode=mode), "running")

    async def _unload(self, reason: Reason) -> None:
        if self.context is None:
            return
        with _despite_the_store():
            await self.context.unload(reason)
        if reason != "failure":  # which has an event and a state of its own
            self._record(PluginStopped(reason=reason), "off")
            self.state = "off"
        self.context = None

    def _crashed(self, error: BaseException) -> None:
        if self.context and not self.context.unloading:
            self._crash = self._crash or error
            self.wake()
        else:
            log.error("a plug-in failed while unloading", plugin=self._name, exc_info=error)

    async def _clear_up_after(self, crash: BaseException) -> None:
        log.error("a plug-in failed", plugin=self._name, exc_info=crash)
        await self._unload("failure")
        self._crash = None
        is_the_stores_fault = isinstance(crash, sqlite3.OperationalError)
        self._fail(f"{type(crash).__name__}: {crash}", tell=not is_the_stores_fault)
        self._failures += 1

    def _fail(self, cause: str, *, tell: bool = True) -> None:
        cause = excerpt(cause, 1000)
        self._record(PluginFailed(error=cause), "failed")
        if tell and not self._failures and self.mode == "on":
            with _despite_the_store():
                self._hosting.notices.incident("plugins", self._name, f"{self._name} failed", cause)
        self.state = "failed"
        self.error = cause

    def _record(self, event: EventData, after: State) -> None:
        shadow = self.context.shadow if self.context else self.mode == "shadow"
        with _despite_the_store():
            self._hosting.events.emit(
                self._name, event, self._name, self.state, after, shadow=shadow
            )


def _despite_the_store() -> contextlib.suppress:
    """A store that cannot be written is reported elsewhere, and must not stop a restart."""
    return contextlib.suppress(sqlite3.Error)


class Host:
    """Owns a task for each plug-in's slot, from `start` until `stop` has awaited them all.

    They share no TaskGroup, since one that hangs or fails must not affect another.
    """

    def __init__(self, manifests: Mapping[str, Manifest], hosting: Hosting) -> None:
        self.slots = {name: Slot(manifest, hosting) for name, manifest in manifests.items()}
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        self._tasks = [asyncio.create_task(slot.run()) for slot in self.slots.values()]
        await self.reconcile()

    async def reconcile(self) -> None:
        """Apply the flags. It waits a moment for the plug-ins, but not for one that hangs."""
        for slot in self.slots.values():
            slot.wake()
        await asyncio.sleep(0)  # imports block the loop, and should not count as hanging
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(RECONCILE_PATIENCE):
                for slot in self.slots.values():
                    await slot.settled.wait()

    async def stop(self) -> None:
        for slot in self.slots.values():
            slot.end()
        await asyncio.gather(*self._tasks)

    def why_absent(self, path: str) -> Refusal | None:
        """The reason that a path has no route, if it belongs to a plug-in that does not run."""
        for name, slot in self.slots.items():
            if not any(_lies_under(path, prefix) for prefix in slot.manifest.routes):
                continue
            if slot.mode != "on":
                return Disabled(f"{name} is not on; `nightdesk flag {name} on` starts it")
            if slot.state != "running" or not slot.context or slot.context.unloading:
                return Unreachable(f"{name} is not running: {slot.error or 'it is restarting'}")
        return None


def _lies_under(path: str, prefix: str) -> bool:
    """The prefix "/" claims only itself."""
    return path == prefix or (prefix != "/" and path.startswith(f"{prefix}/"))
