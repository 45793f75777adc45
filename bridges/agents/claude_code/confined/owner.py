"""How the owner has set up Claude Code, as read outside the cell."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bridges.agents.claude_code.launch import BILLED_ROUTES
from bridges.agents.claude_code.settings import CONFIG_DIR, PROGRAM, Settings, managed_files
from daemon.agents.fields import Json
from daemon.plugin import ConfigError, JsonFile

_ROUTE = "CLAUDE_CODE_USE_"


@dataclass(frozen=True, kw_only=True)
class Owner:
    folder: Path
    state_file: Path  # .claude.json
    state: Json
    settings: Json
    managed: Mapping[Path, Json]
    env: Mapping[str, str]  # what an unconfined run would go by, secrets included
    from_table: frozenset[str]  # the names in `env` that no settings file has set

    @classmethod
    def read(cls, table: Settings) -> Self:
        """Raises ConfigError. It blocks."""
        folder = table.folder()
        started_with = PROGRAM.environment(table)
        state_file = (folder if started_with.get(CONFIG_DIR) else folder.parent) / ".claude.json"
        settings = JsonFile(folder / "settings.json").content
        managed = _managed()
        users = {k: v for k, v in _variables(settings).items() if k not in BILLED_ROUTES}
        from_files = users | _variables(*managed.values())
        return cls(
            folder=folder,
            state_file=state_file,
            state=_state(state_file),
            settings=settings,
            managed=managed,
            env=started_with | from_files,
            from_table=frozenset(started_with.keys() - from_files.keys()),
        )

    @property
    def login_folder(self) -> Path:
        moved = self.env.get("CLAUDE_SECURESTORAGE_CONFIG_DIR")
        return Path(moved).expanduser() if moved else self.folder

    @property
    def private(self) -> list[Path]:
        """What no link among their skills may lead to."""
        own = ("settings.json", "projects", "history.jsonl", "backups", "shell-snapshots")
        login = self.login_folder / ".credentials.json"
        return [login, self.state_file, *(self.folder / name for name in own)]


def confinement_problem(table: Settings) -> str:
    try:
        managed = list(_managed().values())
    except ConfigError:
        managed = []  # the turn names the cause
    env = {**table.env, **_variables(*managed)}
    for name in BILLED_ROUTES:
        if name.startswith(_ROUTE) and env.get(name, "").lower() in ("1", "true", "yes", "on"):
            return f"with {name}, Claude Code needs its provider's credentials inside the sandbox"
    if any(settings.get("apiKeyHelper") for settings in managed):
        return "Claude Code's managed `apiKeyHelper` would need its credentials inside the sandbox"
    return ""


def _managed() -> dict[Path, Json]:
    return {path: JsonFile(path).content for path in managed_files() if os.path.isfile(path)}


def _variables(*files: Json) -> dict[str, str]:
    tables = (env for settings in files if isinstance(env := settings.get("env"), dict))
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for env in tables
        for name, value in env.items()
    }


def _state(path: Path) -> Json:
    """It grows past the size of a settings file, and a run can do without it."""
    try:
        state = json.loads(path.read_bytes()) if path.is_file() else {}
    except (OSError, ValueError):
        return {}
    return state if isinstance(state, dict) else {}
