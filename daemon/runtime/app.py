"""The daemon's life: start, serve, reload, stop."""

import asyncio
import contextlib
import gc
import signal
import sqlite3
import sys
import time
from collections.abc import Awaitable, Callable

import filelock

from daemon import __version__
from daemon.api import access, approvals, notices, openapi
from daemon.api.cost import CostApi
from daemon.api.jobs import JobsApi
from daemon.api.switches import DeskApi
from daemon.base import log
from daemon.base.errors import ConfigError, Refusal
from daemon.base.home import Home, write_file
from daemon.config.load import load
from daemon.config.manifest import discover, refusals
from daemon.events.files import LogFiles
from daemon.runtime.flags import Flags
from daemon.runtime.host import Host
from daemon.runtime.service import sd_notify
from daemon.runtime.wiring import Core
from daemon.store.database import Store
from daemon.store.guard import forbid_opening

WRITE_LOGS = "write its logs"
FIRST_CONFIG = """\
# nightdesk's settings. A saved change applies within two seconds.
# docs/config.md lists every key, and `nightdesk config check` checks this file.
"""


def run(home: Home) -> None:
    home.create()
    lock = filelock.FileLock(home.root / "daemon.lock", blocking=False, mode=0o600)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise Refusal(f"nightdesk is already running in {home.root}") from None
    try:
        asyncio.run(_run(home))
    except sqlite3.OperationalError as error:
        raise Refusal(f"{home.database} cannot be used: {error}") from None
    finally:
        lock.release()


async def _run(home: Home) -> None:
    manifests = discover()
    config = load(home, manifests)
    log.configure(config.core.logs.level)
    store = Store(home.database)
    try:
        store.prepare()
        forbid_opening(home.database)
        core = Core(home, manifests, config, store, time.time)
        _accept_files(core)
        await Daemon(core).serve()
    finally:
        await store.close()


def _accept_files(core: Core) -> None:
    """At the desk, a start with no config is a fresh start. While away it would drop every rule."""
    if core.desk.away and not core.home.back.exists():
        try:
            core.reloader.check_files()
        except ConfigError as error:
            # Not a ConfigError, so that a service manager tries again: the file may be on its way.
            raise Refusal(f"{error} Or run `nightdesk back`, to start without it.") from None
    if not core.home.config.exists():
        write_file(core.home.config, FIRST_CONFIG)
    core.reloader.note_files()


class Daemon:
    def __init__(self, core: Core) -> None:
        self._core = core
        DeskApi(core)
        JobsApi(core)
        self._host, self._upkeep = Host(core), core.upkeep
        Flags(core, self._host)
        for topic in (approvals, notices, access, openapi):
            topic.register(core)
        self._files = LogFiles(core.home.logs, core.store, core.events, core.live)
        self._chores: dict[str, Callable[[], Awaitable[object]]] = {
            WRITE_LOGS: lambda: self._files.follow(lambda: self._upkeep.works(WRITE_LOGS)),
            "watch its config": core.reloader.watch,
            "expire approvals": core.approvals.keep_time,
            "show that it lives": core.outages.keep_beating,
            "keep track of away": core.desk.keep_time,
            "track waiting hooks": core.presence.watch,
            "release held calls": CostApi(core).release_holds,
            "refresh its prices": core.daily_prices.keep_fresh,
            "keep jobs on time": core.jobs.keep_time,
            "expire jobs": core.jobs.expire,
            "report on its database": self._upkeep.report_store,
            "delete old records": self._upkeep.sweep,
            "answer the watchdog": sd_notify.feed_watchdog,
        }
        core.reloader.listeners += [self._apply_settings, self._host.reconcile, core.jobs.reload]

    async def serve(self) -> None:
        core, loop, stop = self._core, asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop.set)
        loop.add_signal_handler(signal.SIGHUP, core.reloader.request)
        await self._listen()
        core.home.install_hook(refusals(core.manifests))
        core.events.emit(
            "daemon", "daemon.started", "daemon", "stopped", "running", version=__version__
        )
        core.outages.gate_is_back()
        core.desk.catch_up()
        core.desk.restore_marker()
        core.notices.recovered("config", "rejected")
        core.reloader.announce()
        core.rules.retire_overreaching()
        await self._host.start()
        core.jobs.start()
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(self._upkeep.keep_going(*chore)) for chore in self._chores.items()
            ]
            gc.freeze()  # what start-up built stays for good, so later collections skip it
            core.server.ready.set()
            sd_notify.notify(f"READY=1\nSTATUS=Listening on {core.server.url}")
            self._greet()
            await stop.wait()
            sd_notify.notify("STOPPING=1")
            core.outages.show_life()
            await core.server.close()
            for task in tasks:
                task.cancel()
        await core.jobs.close()
        await self._host.stop()
        await core.workers.close()
        with contextlib.suppress(sqlite3.Error, OSError):
            core.events.emit("daemon", "daemon.stopped", "daemon", "running", "stopped")
            await self._files.flush()

    async def _listen(self) -> None:
        server, home = self._core.server, self._core.home
        before = server.url
        try:
            await server.listen(self._core.live.core.server)
        finally:
            if server.url != before:
                self._core.policy.port = int(server.url.rpartition(":")[2])
                write_file(home.endpoint, f"{server.url}\n{self._core.tokens.shared}\n")

    async def _apply_settings(self) -> None:
        log.configure(self._core.live.core.logs.level)
        try:
            await self._listen()
        except Refusal as refusal:
            self._core.notices.incident(
                "daemon", "listen", "The address stays as it was", str(refusal)
            )
        else:
            self._core.notices.recovered("daemon", "listen")
        self._core.budget.review()
        self._core.notices.changed.ring()

    def _greet(self) -> None:
        core = self._core
        log.logger("daemon").info("ready", url=core.server.url, home=str(core.home.root))
        program = sys.argv[0] if sys.argv[0].endswith("nightdesk") else "nightdesk"
        lines = [
            f"nightdesk {__version__} is listening on {core.server.url}. In another terminal:",
            f"  {program} init      pair your phone, choose a policy and a budget",
            f"  {program} attach    connect your coding agents",
            f"  {program} ask 'Ship it?'    try an approval; `pending` and `approve ID` answer it",
            *(greeting() for greeting in core.greetings),
        ]
        print("\n".join(filter(None, lines)), flush=True)
