"""The bridge's own config table, and where Claude Code keeps its files."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field

from daemon.agents.attaching import read_json_settings
from daemon.agents.versions import LowestVersion
from daemon.plugin import ConfigError, Table

NAME = "claude-code"
CONFIG_DIR = "CLAUDE_CONFIG_DIR"
MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
VERSION = LowestVersion(
    agent=NAME,
    product="Claude Code",
    lowest="2.1.295",
    why="older ones let a call run when its hook times out",
    upgrade="claude update",
)


class Settings(Table):
    command: str = Field("claude", min_length=1)
    env: dict[str, str] = Field(default_factory=dict)

    def program(self) -> str | None:
        return shutil.which(os.path.expanduser(self.command), path=self.env.get("PATH"))

    def run_folder(self) -> Path:
        """The config directory of the runs that the daemon starts."""
        if CONFIG_DIR in self.env:
            return Path(self.env[CONFIG_DIR]).expanduser()
        return config_folder(self.env.get("HOME", "~"))


def config_folder(home: str = "~") -> Path:
    return Path(os.environ.get(CONFIG_DIR) or f"{home}/.claude").expanduser()


def state_file() -> Path:
    """Holds the user's MCP servers, among much that Claude Code writes itself."""
    return Path(os.environ.get(CONFIG_DIR) or "~").expanduser() / ".claude.json"


def project_files(folder: Path) -> list[Path]:
    return [folder / ".claude" / name for name in ("settings.json", "settings.local.json")]


def managed_files() -> Iterator[Path]:
    for folder in MANAGED:
        yield folder / "managed-settings.json"
        yield from sorted(folder.glob("managed-settings.d/*.json"))


def permission_rules(path: Path, kind: str) -> list[str]:
    """The rules of one kind in a settings file. Raises ConfigError if they are unclear."""
    if not os.path.isfile(path):
        return []
    permissions = read_json_settings(path).get("permissions", {})
    rules = permissions.get(kind, []) if isinstance(permissions, dict) else None
    if not isinstance(rules, list) or not all(isinstance(rule, str) for rule in rules):
        raise ConfigError(f"permissions.{kind} in {path} is not a list of rules")
    return rules
