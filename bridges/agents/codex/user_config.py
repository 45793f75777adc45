"""nightdesk's two entries in Codex's config.toml. Everything else stays, comments included."""

import contextlib
import tomllib
from collections.abc import Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from daemon.base.files import read_text
from daemon.plugin import ConfigError

YIELD = "default_exec_yield_time_ms"
Table = MutableMapping[str, Any]


class UserConfig:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "config.toml"
        try:
            self._document = tomlkit.parse(read_text(self.path))
        except (TOMLKitError, RecursionError) as error:
            raise ConfigError(
                f"{self.path} is not valid TOML ({error}), and was left as it is"
            ) from None

    def text(self) -> str:
        """The file's new text, once it is known to read back as what was meant."""
        text = tomlkit.dumps(self._document)
        with contextlib.suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(text) == self._document.unwrap():
                return text
        raise ConfigError(
            f"{self.path} cannot be edited safely, and was left as it is; write [features] and "
            "[mcp_servers] as tables with headers"
        )

    def get(self, *keys: str) -> Any:
        value: Any = self._document.unwrap()
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def yield_ms(self) -> Any:
        return self.get("features", "code_mode", YIELD)

    def set_yield(self, milliseconds: int) -> None:
        if isinstance(enabled := self.get("features", "code_mode"), bool):
            table = tomlkit.inline_table()
            table["enabled"] = enabled
            self._table("features")["code_mode"] = table
        self._table("features", "code_mode")[YIELD] = milliseconds

    def remove_yield(self) -> None:
        self._remove("features", "code_mode", YIELD)

    def set_servers(self, servers: Mapping[str, Sequence[str]]) -> None:
        for name, (command, *arguments) in servers.items():
            server = self._table("mcp_servers", name)
            server.update(command=command, args=arguments)
            # Otherwise each use is a permission request, which under `exec` fails.
            server.setdefault("default_tools_approval_mode", "approve")

    def remove_server(self, name: str) -> None:
        if self.get("mcp_servers", name) is not None:
            self._remove("mcp_servers", name)

    def _table(self, *keys: str) -> Table:
        table: Table = self._document
        for depth, key in enumerate(keys, 1):
            if key not in table:
                # A header put among dotted keys would take in the lines that follow it.
                inline = isinstance(table, InlineTable) or self._dotted(keys[0])
                table[key] = tomlkit.inline_table() if inline else tomlkit.table(depth < len(keys))
            if not isinstance(table := table[key], MutableMapping):
                where = ".".join(keys[:depth])
                raise ConfigError(f"{where} in {self.path} is not a table; it was left as it is")
        return table

    def _dotted(self, name: str) -> bool:
        return any(key and key.key == name and key.is_dotted() for key, _ in self._document.body)

    def _remove(self, *keys: str) -> None:
        """Tables that this leaves empty go too, unless they hold a comment."""
        *above, key = keys
        del (table := self._table(*above))[key]
        if above and not table and "#" not in tomlkit.dumps({"table": table}):
            self._remove(*above)
