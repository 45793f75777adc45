"""The table [agents.gemini-cli], the program, and Gemini CLI's own settings."""

import os
from pathlib import Path

from pydantic import Field

from daemon.plugin import AgentSettings, JsonFile, Program

HOME_VARIABLE = "GEMINI_CLI_HOME"  # stands in for the home directory, not for ~/.gemini
PROGRAM = Program(
    name="gemini-cli",
    product="Gemini CLI",
    lowest_version="0.61.0",
    why_not_older="older ones may report a spent quota as an unknown error",
    upgrade="npm install -g @google/gemini-cli@latest",
    variables={"GEMINI_CLI_NO_RELAUNCH": "true"},  # or it starts itself twice to tell its version
    home_variable=HOME_VARIABLE,
)


class Settings(AgentSettings):
    command: str = Field("gemini", min_length=1)

    def folder(self) -> Path:
        home = self.env.get(HOME_VARIABLE) or os.environ.get(HOME_VARIABLE) or self.env.get("HOME")
        return Path(home or "~").expanduser().absolute() / ".gemini"


def settings_in(folder: Path) -> JsonFile:
    """`folder` is the user's or a project's .gemini."""
    return JsonFile(folder / "settings.json", comments=True)


def texts(value: object) -> list[str]:
    """A setting that is one string or a list of them."""
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, str)]
