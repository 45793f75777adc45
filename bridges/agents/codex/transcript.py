"""What only a thread's transcript tells: its start, its settings, and how its last turn ended."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HEAD = 2**20  # the first row holds the model's whole instructions
TAIL = 2**16
SETTINGS_ROW = b'"thread_settings_applied"'


def _payloads(lines: list[bytes]) -> Iterator[Json]:
    for line in lines:
        with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
            if isinstance(payload := json.loads(line)["payload"], dict):
                yield payload


def beginning(path: str | Path) -> Json:
    """The thread's `session_meta`; empty if it cannot be read."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return next(_payloads([file.readline(HEAD)]), {})
    return {}


def settings(path: str) -> Json:
    """The thread's latest settings; empty if they cannot be read."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                lines = [
                    line for line in iter(lambda: file.readline(HEAD), b"") if SETTINGS_ROW in line
                ]
            for row in _payloads(lines[::-1]):
                if isinstance(found := row.get("thread_settings"), dict):
                    return found
    return {}


def turn_error(path: str, turn: str) -> Json | None:
    """The error that this turn ended with, if it has ended so."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                file.seek(max(os.path.getsize(path) - TAIL, 0))
                lines = [line for line in file.readlines(TAIL) if b'"task_complete"' in line]
            for row in _payloads(lines):
                if row.get("turn_id") == turn and isinstance(error := row.get("error"), dict):
                    return error
    return None


def of_session(folder: Path, session: str) -> list[str]:
    """The transcripts of a session and of its subagents. Their paths sort by starting time."""
    paths = sorted(map(str, folder.glob("sessions/*/*/*/rollout-*.jsonl")))
    own = (index for index, path in enumerate(paths) if session in os.path.basename(path))
    later = paths[next(own, len(paths)) :]
    return [path for path in later if beginning(path).get("session_id") == session]
