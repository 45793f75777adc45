"""The table [agents.codex], and where it makes nightdesk look for Codex."""

import os
import shutil
from pathlib import Path

from pydantic import Field

from daemon.agents.versions import LowestVersion
from daemon.execution.process import base_environment
from daemon.plugin import Table

AGENT = "codex"
VERSION = LowestVersion(
    agent=AGENT,
    product="Codex",
    lowest="0.172.0",
    why="older ones may hide a call's directory from hooks, or run on past a ceiling",
    upgrade="npm install -g @openai/codex@latest",
)

_INHERITED = (
    *("CODEX_HOME", "CODEX_CA_CERTIFICATE", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
)


class Settings(Table):
    command: str = Field("codex", min_length=1)
    env: dict[str, str] = Field(default_factory=dict)

    def environment(self) -> dict[str, str]:
        """For a Codex that nightdesk starts. A billing key is in it only by way of `env`."""
        inherited = {key: value for key, value in os.environ.items() if key.upper() in _INHERITED}
        return base_environment() | inherited | self.env

    def program(self) -> str | None:
        return shutil.which(os.path.expanduser(self.command), path=self.environment().get("PATH"))

    def problem(self) -> str:
        """Why Codex cannot be started from this process; empty if it can."""
        path = self.environment().get("PATH")
        if (program := self.program()) is None:
            return f"{self.command} was not found; PATH is {path}"
        if os.path.realpath(program).endswith(".js") and not shutil.which("node", path=path):
            return f"{program} needs node, which was not found; PATH is {path}"
        return ""

    def folder(self) -> Path:
        """Where Codex keeps the user's settings and transcripts."""
        env = self.environment()
        return Path(env.get("CODEX_HOME") or Path(env.get("HOME", "~"), ".codex")).expanduser()
