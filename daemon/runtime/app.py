"""The daemon's life: start, serve, reload, stop."""

import asyncio
import contextlib
import fcntl
import gc
import os
import signal
import sqlite3
import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial

from daemon import __version__
from daemon.api.topic import register
from daemon.base import attachments, log
from daemon.base.errors import ConfigError, Refusal
from daemon.base.home import Home, write_file
from daemon.config.load import load
from daemon.config.manifest import discover, refusals
from daemon.events.files import LogFiles
from daemon.events.kinds import DaemonStarted, DaemonStopped
from daemon.runtime.context import Context
from daemon.runtime.host import Host, Hosting
from daemon.runtime.reload import Reloader
from daemon.runtime.service import sd_notify
from daemon.runtime.topics import build_topics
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
    lock = os.open(home.root / "daemon.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        _take(lock, home)
        asyncio.run(_run(home))
    except sqlite3.OperationalError as error:
        raise Refusal(f"{home.database} cannot be used: {error}") from None
    finally:
        os.close(lock)


def _take(lock: int, home: Home) -> None:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Refusal(f"nightdesk is already running in {home.root}") from None


async def _run(home: Home) -> None:
    manifests = discover()
    config = load(home, manifests)
    log.configure(config.core.logs.level)
    store = Store(home.database)
    try:
        store.prepare()
        forbid_opening(home.database)
        core = Core(home, manifests, config, store, time.time)
        _accept_files(home, core.reloader, away=core.desk.away)
        await Daemon(core).serve()
    finally:
        await store.close()


def _accept_files(home: Home, reloader: Reloader, *, away: bool) -> None:
    """At the desk, a start with no config is a fresh start. While away it would drop every rule."""
    if away and not home.back.exists():
        try:
            reloader.check_files()
        except ConfigError as error:
            # Not a ConfigError, so that a service manager tries again: the file may be on its way.
            raise Refusal(f"{error} Or run `nightdesk back`, to start without it.") from None
    if not home.config.exists():
        write_file(home.config, FIRST_CONFIG)
    reloader.note_files()


class Daemon:
    """Wires the API and the plug-ins to a core, and starts and stops all of it in order."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._log_files = LogFiles(core.home.logs, core.store, core.events, core.live)
        hosting = Hosting(
            make_context=partial(Context, core),
            events=core.events,
            notices=core.notices,
            live=core.live,
            config_file=core.home.config,
        )
        self._host = Host(core.manifests, hosting)
        core.server.why_absent = self._host.why_absent
        register(build_topics(core, self._host), core.server, core.chat, core.status)
        core.reloader.listeners += [self._apply_settings, self._host.reconcile, core.jobs.reload]

    async def serve(self) -> None:
        """Until SIGTERM or SIGINT."""
        core = self._core
        told_to_stop = asyncio.Event()
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, told_to_stop.set)
        loop.add_signal_handler(signal.SIGINT, told_to_stop.set)
        loop.add_signal_handler(signal.SIGHUP, core.reloader.request)
        await self._start()
        async with asyncio.TaskGroup() as group:
            chores = [
                group.create_task(core.upkeep.keep_going(name, chore))
                for name, chore in self._chores().items()
            ]
            gc.freeze()  # what start-up built stays for good, so later collections skip it
            gc.enable()
            core.server.ready.set()
            sd_notify.notify(f"READY=1\nSTATUS=Listening on {core.server.url}")
            self._greet()
            await told_to_stop.wait()
            sd_notify.notify("STOPPING=1")
            core.outages.show_life()
            await core.server.close()
            for task in chores:
                task.cancel()
        await self._stop()

    async def _start(self) -> None:
        """The port is taken first. Requests that come meanwhile wait until the server is ready."""
        core = self._core
        await self._listen()
        core.home.install_hook(refusals(core.manifests))
        started = DaemonStarted(version=__version__)
        core.events.emit("daemon", started, "daemon", "stopped", "running")
        core.outages.gate_is_back()
        core.desk.catch_up()
        core.desk.restore_marker()
        core.notices.recovered("config", "rejected")
        core.reloader.announce()
        core.rules.retire_overreaching()
        await self._host.start()
        core.jobs.start()

    def _chores(self) -> dict[str, Callable[[], Awaitable[object]]]:
        """What runs in the background. A name completes "nightdesk cannot …" if its chore fails."""
        core = self._core
        return {
            WRITE_LOGS: lambda: self._log_files.follow(lambda: core.upkeep.works(WRITE_LOGS)),
            "watch its config": core.reloader.watch,
            "expire approvals": core.approvals.keep_time,
            "show that it lives": core.outages.keep_beating,
            "keep track of away": core.desk.keep_time,
            "track waiting hooks": core.waiting_hooks.watch,
            "release held calls": core.controls.release_holds,
            "refresh its prices": core.daily_prices.keep_fresh,
            "keep jobs on time": core.jobs.triggers.keep_time,
            "expire jobs": core.jobs.expire,
            "report on its database": core.upkeep.report_store,
            "delete old records": core.upkeep.sweep,
            "delete old checkpoints": core.retention.keep_sweeping,
            "delete old attachments": partial(attachments.keep_pruning, core.home, core.clock),
            "notice agents that have gone": core.strays.watch,
            "end the conversations of killed agents": core.departures.watch,
            "report interrupted undos": core.undo.report_interrupted,
            "answer Diff and Undo": core.errands.keep_running,
            "answer the watchdog": sd_notify.feed_watchdog,
        }

    async def _stop(self) -> None:
        core = self._core
        await core.jobs.close()
        await core.intake.tasks.close()
        await self._host.stop()
        await core.scanner.close()
        await core.env_files.close()
        await core.workers.close()
        with contextlib.suppress(sqlite3.Error, OSError):
            core.events.emit("daemon", DaemonStopped(), "daemon", "running", "stopped")
            await self._log_files.flush()

    async def _listen(self) -> None:
        core = self._core
        before = core.server.url
        try:
            await core.server.listen(core.live.core.server)
        finally:
            # A failed move falls back to the old address, which with port 0 gets a new port.
            if core.server.url != before:
                core.policy.port = int(core.server.url.rpartition(":")[2])
                write_file(core.home.endpoint, f"{core.server.url}\n{core.tokens.shared}\n")

    async def _apply_settings(self) -> None:
        log.configure(self._core.live.core.logs.level)
        try:
            await self._listen()
        except Refusal as refusal:
            self._core.notices.incident(
                "daemon", "listen", "The address stays as it was", str(refusal), after_an_edit=True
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
