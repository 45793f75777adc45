"""What only a thread's transcript tells: its start, its settings, and what its turns say."""

import os
from pathlib import Path

from daemon.agents.fields import Json, nested, objects, text
from daemon.agents.transcripts import first_row, last_rows, rows_containing

TAIL = 2**16
SETTINGS_ROW = b'"thread_settings_applied"'

_CALLS = ("function_call", "custom_tool_call")
_BETWEEN = (*_CALLS, "reasoning")


def beginning(path: str) -> Json:
    """The thread's `session_meta`; empty if it cannot be read."""
    meta = first_row(path).get("payload")
    return meta if isinstance(meta, dict) else {}


def settings(path: str) -> Json:
    """The thread's latest settings; empty if they cannot be read."""
    for row in rows_containing(path, SETTINGS_ROW):
        if isinstance(found := nested(row, "payload", "thread_settings"), dict):
            return found
    return {}


def error(path: str, turn: str) -> Json | None:
    """The error that this turn ended with, if it has ended so."""
    for row in last_rows(path, TAIL):
        match row.get("payload"):
            case {"type": "task_complete", "turn_id": ended, "error": dict(found)} if ended == turn:
                return found
    return None


def said_before_call(path: str) -> str:
    """The message that came with the call that is now open, if one did."""
    rows = (row for row in last_rows(path, TAIL) if row.get("type") == "response_item")
    items = (row.get("payload") for row in rows)
    if text(next(items, None), "type") not in _CALLS:
        return ""
    before = next((item for item in items if text(item, "type") not in _BETWEEN), None)
    if text(before, "role") != "assistant":
        return ""
    return " ".join(text(part, "text") for part in objects(before, "content"))


def of_session(folder: Path, session: str) -> list[str]:
    """The transcripts of a session and of its subagents, which start later and so sort after it."""
    paths = sorted(map(str, folder.glob("sessions/*/*/*/rollout-*.jsonl")))
    for index, path in enumerate(paths):
        if session in os.path.basename(path):
            return [each for each in paths[index:] if beginning(each).get("session_id") == session]
    return []
