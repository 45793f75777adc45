"""An agent's settings in JSON, with or without comments."""

import json
from pathlib import Path
from typing import Any

from daemon.agents.editing.backup import save_with_backup
from daemon.agents.editing.jsonc import rewritten, without_comments
from daemon.agents.fields import Json, nested
from daemon.base.errors import ConfigError
from daemon.base.files import read_text

_SERVERS = "mcpServers"


class JsonFile:
    """A settings file as it was read, and as it is to be saved. One that is missing is empty.

    Raises ConfigError for one that cannot be read. Change `content` by replacing it, never in
    place: it shares its parts with `original`.
    """

    def __init__(self, path: Path, *, comments: bool = False) -> None:
        self.path = path
        self._comments = comments
        self.original = self._read()
        self.content = self.original

    def get(self, *keys: str) -> Any:
        return nested(self.content, *keys)

    def set_server(self, name: str, entry: Json) -> None:
        servers = self.content.get(_SERVERS, {})
        if not isinstance(servers, dict):
            raise ConfigError(f"{_SERVERS} in {self.path} is not an object; it was left as it is")
        self.content = {**self.content, _SERVERS: {**servers, name: entry}}

    def remove_server(self, name: str) -> bool:
        """True if it was there."""
        if self.get(_SERVERS, name) is None:
            return False
        others = {key: entry for key, entry in self.content[_SERVERS].items() if key != name}
        content = {**self.content, _SERVERS: others}
        if not others:
            del content[_SERVERS]
        self.content = content
        return True

    def save(self) -> None:
        """If anything has changed. A byte-order mark goes, since not every agent reads past one."""
        if self.content == self.original:
            return
        if self._comments:
            text = rewritten(self._text_with_a_value(), self.content)
        else:
            text = json.dumps(self.content, indent=2, ensure_ascii=False) + "\n"
        save_with_backup(self.path, text)

    def _text_with_a_value(self) -> str:
        # Read as bytes, so that its line endings stay.
        text = self.path.read_bytes().decode("utf-8-sig") if self.path.exists() else ""
        if without_comments(text).strip():
            return text
        return text + ("\n{}\n" if text.strip() else "{}\n")

    def _json_text(self) -> str:
        text = read_text(self.path)
        return without_comments(text) if self._comments else text

    def _read(self) -> Json:
        text = self._json_text()
        try:
            value = json.loads(text.strip() or "{}", parse_constant=_refuse_constant)
        except (ValueError, RecursionError) as error:
            message = f"{self.path} is not valid JSON ({error}), and was left as it is"
            raise ConfigError(message) from None
        if not isinstance(value, dict) or not isinstance(value.get("hooks", {}), dict):
            raise ConfigError(
                f'{self.path} must be a JSON object whose "hooks" is one; it was left as it is'
            )
        return value


def _refuse_constant(name: str) -> None:
    """Python reads NaN and Infinity, and the agents do not."""
    raise ValueError(f"{name} is not a JSON value")
