"""The table [agents.claude-code], the program, and where Claude Code keeps its files."""

import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field

from daemon.plugin import AgentSettings, Program

CONFIG_DIR = "CLAUDE_CONFIG_DIR"
MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
PROGRAM = Program(
    name="claude-code",
    product="Claude Code",
    lowest_version="2.1.295",
    why_not_older="older ones let a call run when its hook times out",
    upgrade="claude update",
    inherited=(CONFIG_DIR,),
    variables={"CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1", "DISABLE_AUTOUPDATER": "1"},
)


class Settings(AgentSettings):
    command: str = Field("claude", min_length=1)

    def folder(self) -> Path:
        if CONFIG_DIR in self.env:
            return Path(self.env[CONFIG_DIR]).expanduser()
        return config_folder(self.env.get("HOME", "~"))


def config_folder(home: str = "~") -> Path:
    """That of the owner's own sessions."""
    return Path(os.environ.get(CONFIG_DIR) or f"{home}/.claude").expanduser()


def project_files(folder: Path) -> list[Path]:
    return [folder / ".claude" / name for name in ("settings.json", "settings.local.json")]


def managed_files() -> Iterator[Path]:
    for folder in MANAGED:
        yield folder / "managed-settings.json"
        yield from sorted(folder.glob("managed-settings.d/*.json"))
