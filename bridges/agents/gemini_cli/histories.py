"""Forks a session by its file, which is put where Gemini CLI looks for those of a folder."""

import hashlib
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bridges.agents.gemini_cli import cell_home, launch
from bridges.agents.gemini_cli.settings import Settings
from daemon.agents.histories import as_lines, put, read_rows, rows_in, session_files
from daemon.agents.transcripts import first_row, rows_containing
from daemon.base.text import fingerprint
from daemon.execution.cell import Cell
from daemon.plugin import Home


@dataclass(frozen=True)
class Chats:
    settings: Settings
    home: Home

    def has(self, session: str) -> bool:
        return bool(self._files(session))

    def copy(self, session: str) -> str:
        rows = list(read_rows(max(self._files(session), key=_rank)))
        messages = [message for row in rows for message in _messages(row)]
        for message in messages:
            message.pop("tokens", None)
        return as_lines(rows) if messages else ""

    def fork(self, history: str, cwd: str, cell: Cell | None) -> str:
        session = str(uuid.uuid4())
        own = {
            "sessionId": session,
            "projectHash": hashlib.sha256(cwd.encode()).hexdigest(),
            "directories": [],  # those that the owner had added to their workspace
        }
        rows = list(rows_in(history))
        for facts in (row.get("$set", row) for row in rows):
            facts |= {key: own[key] for key in own if key in facts}
        folder = cell_home.folder_in(cell) if cell else launch.runs_folder(self.home)
        project = folder / "tmp" / f"fork-{fingerprint(cwd)}"
        name = time.strftime(f"session-%Y-%m-%dT%H-%M-{session[:8]}.jsonl", time.gmtime())
        put(project / ".project_root", cwd, cell)
        put(project / "chats" / name, as_lines(rows), cell)
        return session

    def _files(self, session: str) -> list[Path]:
        folders = (self.settings.without_env().folder(), self.settings.folder())
        alike = session_files(folders, f"tmp/*/chats/session-*-{session[:8]}.jsonl", session)
        return [path for path in alike if first_row(str(path)).get("sessionId") == session]


def _rank(path: Path) -> tuple[bool, float]:
    """A session that is resumed can leave a newer file, which holds no reply."""
    return any(rows_containing(str(path), b'"type":"gemini"')), path.stat().st_mtime


def _messages(row: dict[str, Any]) -> list[dict[str, Any]]:
    return [row] if "id" in row else row.get("$set", row).get("messages", [])
