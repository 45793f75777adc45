"""Finds the .env files of the projects that agents work in, and has their values masked.

Whoever is about to handle text from a project awaits `learn` first. Usually that is a few `stat`
calls. Only after a change, or a pause, are the folders listed again, in a thread.
"""

import asyncio
import contextlib
import itertools
import os
import re
import shutil
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from daemon.base.clock import Clock
from daemon.base.log import logger
from daemon.base.masking.env_values import secret_values
from daemon.base.masking.known import remember_project_values
from daemon.base.tasks import TaskSet
from daemon.conversations.model import find_project
from daemon.execution.workers import Workers, WorkFailed

MOST_BYTES = 256 * 1024  # of each file
MOST_FILES = 20
MOST_VALUES = 1000  # of each file
MOST_FOLDERS = 200
MOST_ENTRIES = 2000  # of each folder
MOST_PLACES = 256
SMALL = 16 * 1024  # more than this is parsed in a worker, since a thread would slow the event loop
LIST_AGAIN = 5.0  # seconds, after which a new file in a folder below is found
PATIENCE = 3.0

_USUAL = (".env", ".env.local", ".env.development", ".env.production", ".envrc", ".dev.vars")
_ENV_FILE = re.compile(r"\.env(?:[._-].+)?|.+\.env|\.envrc|\.flaskenv|\.dev\.vars")
_TEMPLATE = re.compile(r"example|sample|template|\.dist$|\.schema$")
_NOT_OWN = ("node_modules", "vendor", "venv", "target", "dist", "build", "__pycache__")

Stamp = tuple[int, int, int] | None  # inode, size and time of change; None if it is not there

log = logger("secrets")


@dataclass
class _Place:
    """What is known of the files that count for one working directory."""

    folders: dict[str, Stamp] = field(default_factory=dict)
    files: dict[str, Stamp] = field(default_factory=dict)
    listed: float | None = None
    reading: asyncio.Task[None] | None = None
    deadline: float = 0  # after this, nobody waits for the reading


class EnvFiles:
    """Remembers for each working directory which files it has read. It owns the readings."""

    def __init__(self, workers: Workers, clock: Clock) -> None:
        self._workers = workers
        self._clock = clock
        self._places: dict[str, _Place] = {}
        self._readings = TaskSet()

    async def learn(self, cwd: str) -> None:
        """Return once the values are known, or after `PATIENCE`, while the reading goes on."""
        if not os.path.isabs(cwd) or "\0" in cwd:
            return
        place = self._places.pop(cwd, _Place())
        self._places[cwd] = place  # the one that was used longest ago comes first
        if len(self._places) > MOST_PLACES:
            del self._places[next(iter(self._places))]
        await self._wait_for(place)  # a reading under way may have begun before the latest change
        if place.reading is None and not self._is_current(place):
            self._start_reading(cwd, place)
        await self._wait_for(place)

    async def close(self) -> None:
        await self._readings.close()

    def _start_reading(self, cwd: str, place: _Place) -> None:
        place.reading = self._readings.start(self._read(cwd, place))
        place.deadline = self._clock() + PATIENCE

    async def _wait_for(self, place: _Place) -> None:
        if place.reading:
            left = min(place.deadline - self._clock(), PATIENCE)
            await asyncio.wait([place.reading], timeout=max(left, 0))

    def _is_current(self, place: _Place) -> bool:
        if place.listed is None or not 0 <= self._clock() - place.listed < LIST_AGAIN:
            return False
        return all(_stamp(path) == was for path, was in (place.folders | place.files).items())

    async def _read(self, cwd: str, place: _Place) -> None:
        try:
            folders, files = await asyncio.to_thread(_find, cwd)
            changed = {path: now for path, now in files.items() if now != place.files.get(path)}
            total_size = sum(size for _, size, _ in filter(None, changed.values()))
            if total_size > SMALL:
                values = await self._workers.run(_values, list(changed), cwd, patience=30)
            elif changed:
                values = await asyncio.to_thread(_values, list(changed), cwd)
            else:
                values = []
            remember_project_values(values)
            place.folders = folders
            place.files = files
        except WorkFailed as failure:
            log.warning("a project's .env could not be read", cwd=cwd, cause=str(failure))
        finally:
            place.listed = self._clock()
            place.reading = None


def _stamp(path: str) -> Stamp:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return found.st_ino, found.st_size, found.st_ctime_ns


def _find(cwd: str) -> tuple[dict[str, Stamp], dict[str, Stamp]]:
    """The folders from `cwd` up to its project, and the files in those and two levels below it."""
    start = Path(os.path.realpath(cwd))
    project = find_project(cwd)
    above = [folder for folder in start.parents if project and folder.is_relative_to(project)]
    # Stamped before they are listed, so that a file which comes meanwhile is found the next time.
    folders = {str(folder): _stamp(str(folder)) for folder in (start, *above)}
    usual = (os.path.join(folder, name) for folder in folders for name in _USUAL)
    depths = dict.fromkeys(folders, 0)
    if project:
        depths[project] = 2
    listed = _env_files(depths)
    # Opening a named pipe would wait for its writer, or take what was meant for another reader.
    paths = dict.fromkeys(filter(os.path.isfile, itertools.chain(usual, listed)))
    return folders, {path: _stamp(path) for path in list(paths)[:MOST_FILES]}


def _env_files(depths: dict[str, int]) -> Iterator[str]:
    """Nearest first. `depths` says how many levels below each folder count."""
    queue = list(depths.items())
    for folder, depth in queue:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in itertools.islice(entries, MOST_ENTRIES):
                name = entry.name
                if _ENV_FILE.fullmatch(name) and not _TEMPLATE.search(name):
                    yield entry.path
                elif depth and len(queue) < MOST_FOLDERS and _is_own_folder(entry):
                    queue.append((entry.path, depth - 1))


def _is_own_folder(entry: os.DirEntry[str]) -> bool:
    is_foreign = entry.name.startswith(".") or entry.name in _NOT_OWN
    return not is_foreign and entry.is_dir(follow_symlinks=False)


def _values(paths: list[str], cwd: str) -> list[str]:
    """The most important come last, where they are the last to be forgotten."""
    values = [
        value
        for path in paths
        for value in secret_values(_text(path))[:MOST_VALUES]
        if not _names_something(value, os.path.dirname(path), cwd)
    ]
    return values[::-1]


def _text(path: str) -> str:
    try:
        # It may have become a pipe since it was found.
        with open(path, "rb", opener=lambda name, how: os.open(name, how | os.O_NONBLOCK)) as file:
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return file.read(MOST_BYTES).decode("utf-8-sig", "replace")
    except OSError as error:
        log.warning("a project's .env could not be read", path=path, cause=error.strerror)
    return ""


def _names_something(value: str, folder: str, cwd: str) -> bool:
    """The name of the project, of a file in it or of a program must stay readable."""
    is_file = any(os.path.lexists(os.path.join(place, value)) for place in {folder, cwd})
    return is_file or value in cwd or ("\0" not in value and shutil.which(value) is not None)
