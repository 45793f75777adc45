"""An agent's settings in TOML. Comments and layout stay."""

import contextlib
import tomllib
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from daemon.agents.editing.backup import save_with_backup
from daemon.agents.fields import nested
from daemon.base.errors import ConfigError
from daemon.base.files import read_text

TomlTable = MutableMapping[str, Any]


class TomlFile:
    """A settings file that is being changed. Whatever cannot be done safely raises ConfigError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._document = tomlkit.parse(read_text(path))
        except (TOMLKitError, RecursionError) as error:
            message = f"{path} is not valid TOML ({error}), and was left as it is"
            raise ConfigError(message) from None
        self._original = tomlkit.dumps(self._document)
        self._touched: set[str] = set()  # tables at the top

    def get(self, *keys: str) -> Any:
        return nested(self._document.unwrap(), *keys)

    def table(self, *keys: str) -> TomlTable:
        """The table to make changes in. It is created if it is missing."""
        self._touched.update(keys[:1])
        table: TomlTable = self._document
        for depth, key in enumerate(keys, 1):
            if key not in table:
                # A header put among dotted keys would take in the lines that follow it.
                if isinstance(table, InlineTable) or self._is_dotted(keys[0]):
                    table[key] = tomlkit.inline_table()
                else:
                    table[key] = tomlkit.table(is_super_table=depth < len(keys))
            table = table[key]
            if not isinstance(table, MutableMapping):
                where = ".".join(keys[:depth])
                raise ConfigError(f"{where} in {self.path} is not a table; it was left as it is")
        return table

    def set_inline(self, *keys: str, **values: object) -> None:
        """Replace the value under these keys with a table on the same line."""
        table = tomlkit.inline_table()
        table.update(values)
        self.table(*keys[:-1])[keys[-1]] = table

    def remove(self, *keys: str) -> None:
        """Tables that this leaves empty go too, unless they hold a comment."""
        if self.get(*keys) is None:
            return
        *above, key = keys
        table = self.table(*above)
        del table[key]
        if above and not table and "#" not in tomlkit.dumps({"table": table}):
            self.remove(*above)

    def save(self) -> None:
        """If anything has changed, and only once the text is known to read back as it was meant."""
        text = tomlkit.dumps(self._document)
        if text == self._original:
            return
        if not self._reads_back(text):
            tables = " and ".join(f"[{name}]" for name in sorted(self._touched))
            raise ConfigError(
                f"{self.path} cannot be edited safely, and was left as it is; write {tables} as "
                "tables with headers"
            )
        save_with_backup(self.path, text)

    def _reads_back(self, text: str) -> bool:
        with contextlib.suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(text) == self._document.unwrap()
        return False

    def _is_dotted(self, name: str) -> bool:
        return any(key and key.key == name and key.is_dotted() for key, _ in self._document.body)
