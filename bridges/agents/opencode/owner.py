"""The owner's own config and logins, read as OpenCode reads them. All of it blocks."""

import re
from functools import reduce
from pathlib import Path
from typing import Any

from bridges.agents.opencode.settings import PROGRAM, Settings
from daemon.agents.editing.jsonc import lenient_object
from daemon.agents.fields import Json, merged, nested, objects, text
from daemon.base.files import read_text

CONFIG_FILES = ("opencode.json", "opencode.jsonc")
_REFERENCE = re.compile(r"\{(env|file):([^}]+)\}")


def config_in(path: Path) -> Json:
    """As it is written. Raises ConfigError."""
    return lenient_object(read_text(path), str(path))


class Owner:
    """Raises ConfigError."""

    def __init__(self, settings: Settings) -> None:
        self.env = env = PROGRAM.environment(settings)
        self.home = Path(env.get("HOME", "~")).expanduser()
        self.cache = Path(env.get("XDG_CACHE_HOME") or self.home / ".cache", "opencode")
        self.folders = [settings.folder(), self.home / ".opencode"]
        self.folders += map(Path, filter(None, [env.get("OPENCODE_CONFIG_DIR")]))
        files = [settings.folder() / name for name in ("config.json", *CONFIG_FILES)]
        files += map(Path, filter(None, [env.get("OPENCODE_CONFIG")]))
        files += [folder / name for folder in self.folders[1:] for name in CONFIG_FILES]
        self.inline = lenient_object(env.get("OPENCODE_CONFIG_CONTENT", ""), "the config in `env`")
        self.referenced: set[str] = set()  # the variables that the config takes values from
        parts = [self._filled_in(config_in(file), file.parent) for file in files]
        self.config = reduce(merged, [*parts, self._filled_in(self.inline, self.home)])
        self.logins = config_in(settings.data_folder() / "auth.json")
        # As PROVIDER/MODEL. Left to itself, OpenCode goes to any other that it has a key for.
        self.model = (
            text(nested(self.config, "agent", "build"), "model")
            or text(self.config, "model")
            or self._last_chosen()
        )

    def _last_chosen(self) -> str:
        state = Path(self.env.get("XDG_STATE_HOME") or self.home / ".local/state", "opencode")
        recent = objects(config_in(state / "model.json"), "recent")
        return f"{text(recent[0], 'providerID')}/{text(recent[0], 'modelID')}" if recent else ""

    def _filled_in(self, value: Any, folder: Path) -> Any:
        def content(found: re.Match[str]) -> str:
            if found[1] == "env":
                self.referenced.add(found[2])
                return self.env.get(found[2], "")
            return read_text(folder / Path(found[2]).expanduser()).strip()

        if isinstance(value, dict):
            return {key: self._filled_in(each, folder) for key, each in value.items()}
        return _REFERENCE.sub(content, value) if isinstance(value, str) else value
