"""The table [agents.codex], and the program."""

from pathlib import Path

from pydantic import Field

from daemon.plugin import AgentSettings, Program

PROGRAM = Program(
    name="codex",
    product="Codex",
    lowest_version="0.172.0",
    why_not_older="older ones may hide a call's directory from hooks, or run on past a ceiling",
    upgrade="npm install -g @openai/codex@latest",
    inherited=("CODEX_HOME", "CODEX_CA_CERTIFICATE", "CODEX_REFRESH_TOKEN_URL_OVERRIDE"),
)
SYSTEM_FOLDER = Path("/etc/codex")


class Settings(AgentSettings):
    command: str = Field("codex", min_length=1)

    def folder(self) -> Path:
        env = PROGRAM.environment(self)
        return Path(env.get("CODEX_HOME") or Path(env.get("HOME", "~"), ".codex")).expanduser()
