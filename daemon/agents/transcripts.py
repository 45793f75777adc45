"""Looks things up in a transcript, a JSON object a line, that its agent may still be writing.

All of it blocks. A file that cannot be read has no rows, and a line that is no object is left out.
"""

import contextlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any, BinaryIO

from daemon.agents.fields import Json

LONGEST_ROW = 2**20  # the first may hold the model's whole instructions


def first_row(path: str) -> Json:
    return next(_rows(path, lambda file: [file.readline(LONGEST_ROW)]), {})


def last_rows(path: str, size: int) -> Iterator[Json]:
    """Those within `size` bytes of the end, newest first."""

    def read_end(file: BinaryIO) -> list[bytes]:
        file.seek(max(os.path.getsize(path) - size, 0))
        return file.read(size).splitlines()[::-1]

    return _rows(path, read_end)


def rows_containing(path: str, needle: bytes) -> Iterator[Json]:
    """Newest first."""

    def search(file: BinaryIO) -> list[bytes]:
        lines = iter(lambda: file.readline(LONGEST_ROW), b"")
        return [line for line in lines if needle in line][::-1]

    return _rows(path, search)


def time_of(row: Json) -> float:
    """Its `timestamp`, in Unix seconds."""
    return datetime.fromisoformat(row["timestamp"]).timestamp()


def _rows(path: str, read: Callable[[BinaryIO], Iterable[bytes]]) -> Iterator[Json]:
    lines: Iterable[bytes] = ()
    # Opening a pipe would wait for ever.
    if os.path.isabs(path) and os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            lines = read(file)
    return parsed_rows(lines)


def parsed_rows(lines: Iterable[str | bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(row, dict):
            yield row
