"""A plug-in in JavaScript, for an agent that has no command hooks. All of it is nightdesk's."""

import json
from pathlib import Path

from daemon.agents.editing.json_file import JsonFile
from daemon.agents.fields import Json
from daemon.base.errors import ConfigError
from daemon.base.files import read_text
from daemon.base.home import write_file

_START = "/* Written by nightdesk, which replaces any change. */ const SETTINGS = "


def script_text(code: Path, settings: Json) -> str:
    """The code, after a line that gives it the constant SETTINGS."""
    return f"{_START}{json.dumps(settings)}\n{code.read_text('utf-8')}"


class ScriptFile(JsonFile):
    """Its `content` is the script's SETTINGS. Saved with no hooks in them, the file is removed."""

    def __init__(self, path: Path, code: Path) -> None:
        self._code = code
        super().__init__(path)

    def is_current(self) -> bool:
        """Whether the file is what `save` would write."""
        return read_text(self.path) == script_text(self._code, self.content)

    def save(self) -> None:
        if not self.get("hooks"):
            self.path.unlink(missing_ok=True)
        elif not self.is_current():
            write_file(self.path, script_text(self._code, self.content))

    def _json_text(self) -> str:
        text = read_text(self.path)
        if text and not text.startswith(_START):
            raise ConfigError(
                f"{self.path} is not nightdesk's, and was left as it is; move it away"
            )
        return text.partition("\n")[0].removeprefix(_START)
