"""Forks a thread by its transcript.

Codex's own fork only points into the original's file, which a cell does not have.
"""

import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bridges.agents.codex.confined import owner_config
from bridges.agents.codex.confined.provider import OPENAI
from bridges.agents.codex.settings import Settings
from daemon.agents.fields import Json, nested, text
from daemon.agents.histories import as_lines, put, read_rows, rows_in, session_files
from daemon.execution.cell import Cell
from daemon.plugin import Refusal

_OF_ITS_ORIGIN = ("history_base", "forked_from_id", "forked_from_ordinal_exclusive")
# The settings are those of the owner's seat, with its folder and its permissions.
_LEFT_OUT = ("token_usage_record", "token_count", "thread_settings_applied")


@dataclass(frozen=True)
class Rollouts:
    settings: Settings

    def has(self, session: str) -> bool:
        return bool(self._files(session, "*"))

    def copy(self, session: str) -> str:
        # A thread that is taken back to an earlier turn goes on in a further file.
        meta, *rows = self._whole(self._files(session, "*")[-1])
        self._check_provider(text(meta["payload"], "model_provider"))
        rows = [row for row in rows if _is_history(row)]
        for row in rows:
            if row["payload"].get("type") == "web_search_call":
                row["payload"].pop("action", None)  # by which it is billed
        has_words = any(row.get("type") == "response_item" for row in rows)
        return as_lines([meta, *rows]) if has_words else ""

    def fork(self, history: str, cwd: str, cell: Cell | None) -> str:
        session = str(uuid.uuid4())
        rows = list(rows_in(history))
        meta = {k: v for k, v in rows[0]["payload"].items() if k not in _OF_ITS_ORIGIN}
        if cell:  # where the provider has another name, which each turn gives
            meta.pop("model_provider", None)
        own = {"id": session, "session_id": session, "cwd": cwd, "runtime_workspace_roots": [cwd]}
        rows[0]["payload"] = meta | own
        for ordinal, row in enumerate(rows):
            if "ordinal" in row:
                row["ordinal"] = ordinal
            if "thread_id" in row["payload"]:
                row["payload"]["thread_id"] = session
        folder = cell.agent_home if cell else self.settings.folder()
        name = time.strftime(f"%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{session}.jsonl")
        put(folder / "sessions" / name, as_lines(rows), cell)
        return session

    def _check_provider(self, used: str) -> None:
        """What was said to a local model, for one, is not to reach another provider unasked."""
        in_force = text(owner_config.load(self.settings), "model_provider") or OPENAI
        if used not in ("", in_force):
            raise Refusal(f"it uses the model provider {used!r}, and runs use {in_force!r}")

    def _whole(self, path: Path, end: int = -1) -> Iterator[Json]:
        """Its `session_meta`, the rows of the files that it builds on, and then its own."""
        rows = read_rows(path, end)
        meta = next(rows, {})
        if meta.get("type") != "session_meta":
            raise Refusal(f"{path} does not begin as Codex's transcripts do")
        yield meta
        if isinstance(base := nested(meta, "payload", "history_base"), dict):
            earlier = self._files(text(base, "thread_id"), "")
            if not earlier or path in earlier:
                raise Refusal(f"{path} builds on a transcript that is gone or compressed")
            _, *inherited = self._whole(earlier[0], base["end_byte_offset"])
            yield from inherited
        yield from rows

    def _files(self, name: str, suffix: str) -> list[Path]:
        homes = (self.settings.without_env().folder(), self.settings.folder())
        folders = [home / kept for home in homes for kept in ("sessions", "archived_sessions")]
        return session_files(folders, f"**/rollout-*{name}{suffix}.jsonl", name)


def _is_history(row: Json) -> bool:
    payload = row.get("payload")
    return isinstance(payload, dict) and (payload.get("type") or row.get("type")) not in _LEFT_OUT
