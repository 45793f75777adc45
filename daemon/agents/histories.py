"""Forks an agent's conversations: the optional ability of a runner, and helpers for bridges."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

from daemon.agents.fields import Json
from daemon.agents.transcripts import parsed_rows
from daemon.base.errors import Refusal
from daemon.base.home import write_file
from daemon.execution.cell import Cell

LARGEST = 2**28  # bytes in one transcript

_PLAIN_NAME = re.compile(r"[\w-]{8,100}")


class Histories(Protocol):
    """What a runner's `histories()` returns. All of it blocks, and may raise Refusal or OSError."""

    def has(self, session: str) -> bool:
        """Whether there is a history of this session of the owner's."""

    def copy(self, session: str) -> str:
        """The history as it is now, less all that would count as usage. It writes nothing."""

    def fork(self, history: str, cwd: str, cell: Cell | None) -> str:
        """Make a new session of a copy, and return the handle by which a turn there resumes it."""


def histories_of(runner: object) -> Histories | None:
    """None for an agent that cannot fork."""
    found: Histories | None = getattr(runner, "histories", lambda: None)()
    return found


def session_files(folders: Iterable[Path], pattern: str, session: str) -> list[Path]:
    """In order of their names. A session's id is an agent's word, so only a plain one is sought."""
    if not _PLAIN_NAME.fullmatch(session):
        return []
    found = {path for folder in folders for path in folder.glob(pattern) if path.is_file()}
    return sorted(found, key=lambda path: path.name)


def read_rows(path: Path, end: int = -1) -> Iterator[dict[str, Any]]:
    """Those of a transcript, or of its first `end` bytes. A half-written one is left out."""
    if path.stat().st_size > LARGEST:
        raise Refusal(f"{path} is larger than the limit of {LARGEST // 2**20} MiB")
    with path.open("rb") as file:
        return rows_in(file.read(end).decode(errors="replace"))


def rows_in(history: str) -> Iterator[dict[str, Any]]:
    return parsed_rows(history.split("\n"))


def as_lines(rows: Iterable[Json]) -> str:
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)


def put(path: Path, content: str, cell: Cell | None) -> None:
    """Write a file of the new session, which lies in the cell if there is one."""
    if cell:
        cell.put(path, content.encode())
    else:
        write_file(path, content)
