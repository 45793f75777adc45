"""Forks a session by its transcript.

`--fork-session` would take the history as it is when the turn starts, with its running totals.
"""

import re
import uuid
from dataclasses import dataclass
from pathlib import Path

from bridges.agents.claude_code.settings import Settings, config_folder
from daemon.agents.fields import Json
from daemon.agents.histories import as_lines, put, read_rows, rows_in, session_files
from daemon.execution.cell import Cell

# Besides the messages. Other rows hold the state of the owner's process, such as its totals, its
# queued prompts and the worktree that a resumed session would go back into.
_OF_THE_HISTORY = ("summary", "last-prompt", "content-replacement")
_OF_THE_BILL = ("quotaLimits", "forkedFrom", "requestSessionId")
_NO_TOKENS = {"input_tokens": 0, "output_tokens": 0}
_LONGEST_FOLDER_NAME = 200


@dataclass(frozen=True)
class Transcripts:
    settings: Settings

    def has(self, session: str) -> bool:
        return bool(self._files(session))

    def copy(self, session: str) -> str:
        latest = max(self._files(session), key=lambda path: path.stat().st_mtime)
        rows = [row for row in read_rows(latest) if _is_history(row)]
        return as_lines(map(_without_usage, rows)) if any("message" in row for row in rows) else ""

    def fork(self, history: str, cwd: str, cell: Cell | None) -> str:
        session = str(uuid.uuid4())
        own = {"sessionId": session, "cwd": cwd}
        rows = (row | {key: own[key] for key in own if key in row} for row in rows_in(history))
        folder = cell.agent_home if cell else self.settings.folder()
        project = re.sub(r"[^a-zA-Z0-9]", "-", cwd)[:_LONGEST_FOLDER_NAME]
        put(folder / "projects" / project / f"{session}.jsonl", as_lines(rows), cell)
        return session

    def _files(self, session: str) -> list[Path]:
        folders = (config_folder(), self.settings.folder())
        return session_files(folders, f"projects/*/{session}.jsonl", session)


def _is_history(row: Json) -> bool:
    return "parentUuid" in row or row.get("type") in _OF_THE_HISTORY


def _without_usage(row: Json) -> Json:
    row = {key: value for key, value in row.items() if key not in _OF_THE_BILL}
    if isinstance(message := row.get("message"), dict) and "usage" in message:
        message["usage"] = _NO_TOKENS
    if isinstance(result := row.get("toolUseResult"), dict):
        result.pop("searchCount", None)
    return row
