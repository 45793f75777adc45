"""Turns file events into runs.

An event only says "look again". What changed is found by comparing snapshots, so a burst, a save
by rename, a lost event and a night with the daemon down all come to the same thing.
"""

import asyncio
import contextlib
import errno
import json
import os
import time
import zlib
from collections.abc import Callable

from watchdog import events as file_events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from daemon.base.home import Home
from daemon.base.tasks import wait_at_most
from daemon.jobs.model import Job
from daemon.jobs.runner import Runner
from daemon.jobs.triggers.tree import MOST_FILES, Snapshot, TooManyFiles, Tree, differences
from daemon.notices.board import Notices
from daemon.store.database import Store

ROOT_CHECK = 1.0  # how often to see whether the folder itself was removed or replaced
FALLBACK_POLL = 2.0
FULL_CHECK = 300.0  # folders that could not be watched when they appeared are found by then
LONGEST_BURST = 60.0
MOST_WATCHES = 256  # each costs a thread
OWN_RUNS = 3  # a job that sets itself off this often in a row is paused

_FIXES = {
    errno.ENOSPC: "sudo sysctl fs.inotify.max_user_watches=524288",
    errno.EMFILE: "sudo sysctl fs.inotify.max_user_instances=1024, and raise `ulimit -n`",
}
_CHANGES: list[type[file_events.FileSystemEvent]] = [
    file_events.FileCreatedEvent,
    file_events.FileModifiedEvent,
    file_events.FileDeletedEvent,
    file_events.FileMovedEvent,
    file_events.DirCreatedEvent,
    file_events.DirDeletedEvent,
    file_events.DirMovedEvent,
]


class Watcher(file_events.FileSystemEventHandler):
    """Follows one job's files: it looks, submits a run for what changed, and waits for more.

    It looks in a thread, and watchdog calls `on_any_event` on threads of its own. Where the kernel
    has no watches left, it polls.
    """

    def __init__(
        self,
        job: Job,
        home: Home,
        store: Store,
        runner: Runner,
        notices: Notices,
        pause: Callable[[str], object],
    ) -> None:
        self._job = job
        self._store = store
        self._runner = runner
        self._notices = notices
        self._pause = pause
        spec = job.spec
        # Every run writes to these, so a watch on them would set itself off for ever.
        records = (os.path.realpath(home.database), f"{os.path.realpath(home.logs)}/")
        self._tree = Tree(
            os.path.realpath(spec.directory),
            spec.patterns,
            spec.ignore,
            gitignore=spec.gitignore,
            never=records,
        )
        self._loop = asyncio.get_running_loop()
        self._event_seen = asyncio.Event()
        self._last_event = 0.0
        self._observer: BaseObserver | None = None
        self._observed: object = None  # the root and folders that the observer was set up for
        self._root_inode: int | None = None
        self._poll = spec.poll
        self._snapshot: Snapshot | None = None

    def on_any_event(self, event: file_events.FileSystemEvent) -> None:
        """On the observer's thread."""
        in_a_burst = self._event_seen.is_set() and time.monotonic() - self._last_event < 0.02
        if in_a_burst and not event.is_directory:
            return  # a look is due anyway, and matching every path of a burst is costly
        paths = (os.fsdecode(path) for path in (event.src_path, event.dest_path) if path)
        if any(self._tree.concerns(path, event.is_directory) for path in paths):
            if event.is_directory and event.event_type != "created":
                self._observed = None  # a watch on a folder dies with it, and says nothing
            self._last_event = time.monotonic()
            self._loop.call_soon_threadsafe(self._event_seen.set)

    async def follow(self) -> None:
        try:
            stored = self._store.value(
                "SELECT snapshot FROM job_trees WHERE job = ?", (self._job.name,)
            )
            self._snapshot = await asyncio.to_thread(_unpack, stored) if stored else None
            await self._follow()
        except TooManyFiles:
            self._pause(
                f"It watches more than {MOST_FILES:,} files. Narrow `watch`, or add to `ignore`."
            )
        finally:
            await asyncio.to_thread(self._stop_observer)

    async def _follow(self) -> None:
        own_runs = 0  # in a row, those that the run before them set off
        during_run = False
        while True:
            would_pause = during_run and own_runs + 1 >= OWN_RUNS
            # A run that only touches a file, or writes the same again, must not start another.
            changed = await self._look(content_only=during_run, fire=not would_pause)
            own_runs = own_runs + 1 if during_run and changed else 0
            if own_runs >= OWN_RUNS:
                self._pause(
                    f"It set itself off {OWN_RUNS} times in a row. "
                    f"If this is its own output, add: ignore = {json.dumps(changed[:3])}"
                )
                return
            during_run = bool(changed) and await self._changed_during_run()
            await self._wait_for_change()

    async def _look(self, *, content_only: bool, fire: bool) -> list[str]:
        """Take a snapshot, and return the paths that changed. With `fire`, they get a run."""
        self._event_seen.clear()
        self._root_inode = self._find_root_inode()
        before = self._snapshot
        if self._root_inode is None and before is not None:
            return []  # gone for now; when it is back, it is compared with what it was
        after, packed = await asyncio.to_thread(self._survey, before)
        changes = {} if before is None else differences(before, after, content_only=content_only)
        changed = sorted(path for path, kind in changes.items() if kind in self._job.spec.events)
        if packed:
            # With the run, so that a crash neither loses these changes nor runs them twice.
            with self._store.transaction():
                self._store.execute(
                    "REPLACE INTO job_trees VALUES (?, ?)", (self._job.name, packed)
                )
                if changed and fire:
                    self._runner.submit(self._job, "watch", changed=changed)
        self._snapshot = after
        return changed

    def _survey(self, before: Snapshot | None) -> tuple[Snapshot, bytes | None]:
        """The new snapshot, and its stored form if it differs. It also renews the watches."""
        survey = self._tree.survey(before or {})
        wanted = (self._root_inode, sorted(survey.watches))
        if not self._poll and self._observed != wanted:
            self._observed = wanted
            self._observe(survey.watches)
            # Look again, for what changed before the watches were in place.
            survey = self._tree.survey(survey.files)
        return survey.files, None if survey.files == before else _pack(survey.files)

    def _observe(self, watches: list[tuple[str, bool]]) -> None:
        self._stop_observer()
        fix = "Narrow `watch`, or set `poll` to choose this yourself"
        if len(watches) <= MOST_WATCHES:
            self._observer = Observer(timeout=5)
            try:
                self._observer.start()
                for folder, recursive in watches:
                    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                        self._observer.schedule(
                            self, folder, recursive=recursive, event_filter=_CHANGES
                        )
                self._loop.call_soon_threadsafe(
                    self._notices.recovered, "jobs", f"inotify:{self._job.name}"
                )
                return
            except OSError as error:
                fix = f"{error.strerror}. To fix that: {_FIXES.get(error.errno or 0, fix)}"
                self._stop_observer()
        self._poll = FALLBACK_POLL
        title = f"Job {self._job.name} cannot watch its files, and polls them"
        self._loop.call_soon_threadsafe(
            self._notices.incident, "jobs", f"inotify:{self._job.name}", title, fix
        )

    def _stop_observer(self) -> None:
        observer, self._observer = self._observer, None
        if observer:
            observer.stop()

    def _find_root_inode(self) -> int | None:
        try:
            return os.stat(self._tree.root).st_ino
        except OSError:
            return None

    async def _wait_for_change(self) -> None:
        """Wait until there is reason to look, and the burst is over."""
        if self._poll:
            await self._poll_until_still(self._poll)
            return
        full_check = time.monotonic() + FULL_CHECK
        while not self._event_seen.is_set() and time.monotonic() < full_check:
            await wait_at_most(self._event_seen.wait(), ROOT_CHECK)
            if self._find_root_inode() != self._root_inode:
                self._observed = None
                self._last_event = time.monotonic()
                break
        debounce = self._job.spec.debounce
        give_up = time.monotonic() + max(LONGEST_BURST, 2 * debounce)
        while (left := min(self._last_event + debounce, give_up) - time.monotonic()) > 0:
            await asyncio.sleep(left)

    async def _poll_until_still(self, interval: float) -> None:
        seen = self._snapshot or {}
        give_up = time.monotonic() + LONGEST_BURST
        while True:
            await asyncio.sleep(interval)
            files = await self._files_now(seen)
            if files == seen or time.monotonic() > give_up:
                return
            seen = files
            interval = self._job.spec.debounce

    async def _files_now(self, known: Snapshot) -> Snapshot:
        survey = await asyncio.to_thread(self._tree.survey, known)
        return survey.files

    async def _changed_during_run(self) -> bool:
        """Whether the run may have changed the files itself. It waits for the run first."""
        await self._wait_out_run()
        if self._job.spec.notify or self._job.spec.message:
            return False
        if self._poll:
            return await self._files_now(self._snapshot or {}) != self._snapshot
        await asyncio.sleep(0.05)  # the run's last events are still on their way
        return self._event_seen.is_set()

    async def _wait_out_run(self) -> None:
        """Under `replace`, the next change ends the wait too."""
        async with asyncio.TaskGroup() as group:
            waits: list[asyncio.Task[object]] = [
                group.create_task(self._runner.idle(self._job.name))
            ]
            if self._job.spec.overlap == "replace" and not self._poll:
                waits.append(group.create_task(self._event_seen.wait()))
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            for wait in waits:
                wait.cancel()


def _pack(snapshot: Snapshot) -> bytes:
    return zlib.compress(json.dumps(snapshot).encode(), 1)


def _unpack(stored: bytes) -> Snapshot:
    return {path: tuple(entry) for path, entry in json.loads(zlib.decompress(stored)).items()}
