"""Keeps each plug-in in the mode that its flag asks for, and restarts one that crashes."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from daemon.base.errors import ConfigError, Disabled, Refusal, Unreachable
from daemon.base.log import logger
from daemon.base.masking import excerpt
from daemon.config.manifest import Manifest, read_settings
from daemon.config.model import Mode
from daemon.runtime.context import Context, Reason
from daemon.runtime.wiring import Core

State = Literal["off", "running", "failed"]

SETUP_PATIENCE = 10.0
LONGEST_BACKOFF = 60.0
STEADY = 120.0  # running this long, it has recovered

log = logger("plugins")


@dataclass
class Slot:
    """One plug-in, with a task of its own: one that hangs holds up no other."""

    core: Core
    manifest: Manifest
    state: State = "off"
    error: str = ""
    context: Context | None = None
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    _wake: asyncio.Event = field(default_factory=asyncio.Event)
    _applied: object = None
    _crash: BaseException | None = None
    _failures: int = 0
    _ended: bool = False

    @property
    def mode(self) -> Mode:
        return self.core.live.current.modes[self.manifest.name]

    def poke(self, *, end: bool = False) -> None:
        self._ended |= end
        self.settled.clear()
        self._wake.set()

    async def run(self) -> None:
        while not self._ended:
            self._wake.clear()
            pause = await self._step()
            if not self._wake.is_set():
                self.settled.set()
            try:
                await asyncio.wait_for(self._wake.wait(), pause)
            except TimeoutError:
                if self.state == "running":
                    self._failures = 0
                    self._quietly(
                        lambda: self.core.notices.recovered("plugins", self.manifest.name)
                    )
                else:
                    self._applied = None
        await self._stop("shutdown")

    async def _step(self) -> float | None:
        """Do what is due. Returns how long until the next step, if one is due by itself."""
        wanted = (self.mode, self.core.live.current.tables[self.manifest.name])
        if not self._crash and wanted != self._applied:
            self._applied = wanted
            try:
                await self._apply(*wanted)
            except ConfigError as error:
                # A channel stays up on its last good settings, or nobody would hear of this.
                if not (self.context and self.context.is_channel):
                    await self._stop("failure")
                self._fail(f"{self.core.home.config}: {error}")
                return None
            except (Exception, SystemExit) as error:
                self._crash = error
        if crash := self._crash:
            log.error("a plug-in failed", plugin=self.manifest.name, exc_info=crash)
            await self._stop("failure")
            self._crash = None
            self._fail(
                f"{type(crash).__name__}: {crash}",
                tell=not isinstance(crash, sqlite3.OperationalError),
            )
            self._failures += 1
        if not self._failures:
            return None
        return (
            STEADY
            if self.state == "running"
            else min(2.0 ** min(self._failures - 1, 9), LONGEST_BACKOFF)
        )

    async def _apply(self, mode: Mode, table: object) -> None:
        name = self.manifest.name
        # A bridge only says and changes things, so in shadow nothing is left for it to do.
        if mode == "off" or (mode == "shadow" and self.manifest.kind == "bridge"):
            await self._stop("off")
            self.state, self.error, self._failures = "off", "", 0
            self.core.notices.recovered("plugins", name)
            return
        settings, shadow, old = read_settings(self.manifest, table), mode == "shadow", self.context
        if old and old.shadow == shadow and (old.follows_settings or old.settings == settings):
            old.settings = settings
        else:
            await self._stop("reload" if old and old.shadow == shadow else "off")
            self.context = Context(self.core, name, shadow, settings, self._crashed)
            async with asyncio.timeout(SETUP_PATIENCE):
                await self.manifest.load(":setup")(self.context)
            self._quietly(lambda: self._emit("plugin.started", "running", mode=mode))
        self.state, self.error = "running", ""
        if not self._failures:
            self.core.notices.recovered("plugins", name)

    async def _stop(self, reason: Reason) -> None:
        if context := self.context:
            with contextlib.suppress(sqlite3.Error):
                await context.unload(reason)
            if reason != "failure":
                self._quietly(lambda: self._emit("plugin.stopped", "off", reason=reason))
                self.state = "off"
            self.context = None

    def _crashed(self, error: BaseException) -> None:
        if self.context and not self.context.unloading:
            self._crash = self._crash or error
            self.poke()
        else:
            log.error("a plug-in failed while unloading", plugin=self.manifest.name, exc_info=error)

    def _fail(self, cause: str, *, tell: bool = True) -> None:
        name, cause = self.manifest.name, excerpt(cause, 1000)
        self._quietly(lambda: self._emit("plugin.failed", "failed", error=cause))
        if tell and not self._failures and self.mode == "on":
            self._quietly(
                lambda: self.core.notices.incident("plugins", name, f"{name} failed", cause)
            )
        self.state, self.error = "failed", cause

    def _emit(self, event: str, after: State, **detail: Any) -> None:
        name = self.manifest.name
        shadow = self.context.shadow if self.context else self.mode == "shadow"
        self.core.events.emit(name, event, name, self.state, after, shadow=shadow, **detail)

    @staticmethod
    def _quietly(record: Callable[[], object]) -> None:
        """A store that cannot be written is reported elsewhere, and must not stop a restart."""
        with contextlib.suppress(sqlite3.Error):
            record()


class Host:
    def __init__(self, core: Core) -> None:
        self.slots = {name: Slot(core, manifest) for name, manifest in core.manifests.items()}
        self._tasks: list[asyncio.Task[None]] = []
        core.server.why_absent = self._why_absent

    async def start(self) -> None:
        self._tasks = [asyncio.create_task(slot.run()) for slot in self.slots.values()]
        await self.reconcile()

    async def reconcile(self) -> None:
        """Apply the flags. It waits a moment for the plug-ins, but not for one that hangs."""
        for slot in self.slots.values():
            slot.poke()
        await asyncio.sleep(0)  # imports block the loop, and should not count as hanging
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(1.5):
                for slot in self.slots.values():
                    await slot.settled.wait()

    async def stop(self) -> None:
        for slot in self.slots.values():
            slot.poke(end=True)
        await asyncio.gather(*self._tasks)

    def _why_absent(self, path: str) -> Refusal | None:
        for name, slot in self.slots.items():
            prefixes = slot.manifest.routes
            if not any(path == p or (p != "/" and path.startswith(f"{p}/")) for p in prefixes):
                continue
            if slot.mode != "on":
                return Disabled(f"{name} is not on; `nightdesk flag {name} on` starts it")
            if slot.state != "running" or not slot.context or slot.context.unloading:
                return Unreachable(f"{name} is not running: {slot.error or 'it is restarting'}")
        return None
