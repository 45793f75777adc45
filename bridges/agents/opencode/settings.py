"""The table [agents.opencode], and the program."""

from pathlib import Path

from pydantic import Field

from daemon.plugin import AgentSettings, Program

PROGRAM = Program(
    name="opencode",
    product="OpenCode",
    lowest_version="1.19.5",
    why_not_older="its plug-in answers dialogs by a way that no older one was tested for",
    upgrade="npm install -g opencode-ai@latest",
    inherited=(
        *(f"XDG_{kind}_HOME" for kind in ("CONFIG", "DATA", "CACHE", "STATE")),
        *("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"),
    ),
)


class Settings(AgentSettings):
    command: str = Field("opencode", min_length=1)

    def folder(self) -> Path:
        return self._folder("XDG_CONFIG_HOME", ".config")

    def data_folder(self) -> Path:
        return self._folder("XDG_DATA_HOME", ".local/share")

    def _folder(self, variable: str, usual: str) -> Path:
        env = PROGRAM.environment(self)
        return Path(env.get(variable) or Path(env.get("HOME", "~"), usual), "opencode").expanduser()
