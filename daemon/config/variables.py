"""The NIGHTDESK_* variables of .env, systemd's credentials and the environment.

pydantic-settings' sources collect the variables and nest them into tables. They are called one by
one, and not through a settings class, so that an error can name the source that it came from.
"""

import io
import json
import os
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream
from pydantic_settings import (
    BaseSettings,
    DotEnvSettingsSource,
    EnvSettingsSource,
    NestedSecretsSettingsSource,
    SecretsSettingsSource,
)

from daemon.base.errors import ConfigError
from daemon.base.files import read_text
from daemon.base.home import Home
from daemon.config.model import CoreSettings

PREFIX = "NIGHTDESK_"


class _Variables(BaseSettings, case_sensitive=True, env_nested_delimiter="__"):
    # A source drops what no field takes. This one takes every name, so a misspelt one is reported.
    # In a `dict` the source would decode each value, and turn a token of digits into a number.
    tables: Mapping[str, Any]


class _DotEnv(DotEnvSettingsSource):
    """The library's reader would skip a broken line, and expand `${…}` within a secret."""

    def _load_env_vars(self) -> dict[str, str]:
        saved = {}
        for line in parse_stream(io.StringIO(read_text(Path(str(self.env_file))))):
            if line.error or (line.key and line.value is None):
                raise ConfigError(
                    f"{self.env_file}, line {line.original.line}: expected NAME=value"
                )
            if line.key and line.value and line.key.upper() != "NIGHTDESK_HOME":
                saved[line.key.upper()] = line.value
        return saved


class _Credentials(NestedSecretsSettingsSource):
    """The library's reader would fail on another program's binary credential, and keep a BOM."""

    @classmethod
    def load_secrets(cls, path: Path, max_size: int | None = None) -> dict[str, str]:
        return {file.name: read_text(file).strip() for file in path.glob(f"{PREFIX}*")}


class _Environment(EnvSettingsSource):
    """It is shared with other programs, so only names that look like keys count."""

    def _load_env_vars(self) -> dict[str, str | None]:
        plain = (f"{PREFIX}TIMEZONE", f"{PREFIX}DEVELOPMENT")
        found = super()._load_env_vars()
        return {name: text for name, text in found.items() if "__" in name or name in plain}


def sources(home: Home) -> Iterator[tuple[str, EnvSettingsSource]]:
    """Weakest first, each with the name that messages give it."""
    yield str(home.env), _DotEnv(_Variables, home.env)
    if os.path.isdir(folder := os.environ.get("CREDENTIALS_DIRECTORY", "")):
        files = SecretsSettingsSource(_Variables, folder)
        # `read_text` limits each file, and its message names it.
        yield "the service's credentials", _Credentials(files, secrets_dir_max_size=sys.maxsize)
    yield "the environment", _Environment(_Variables)


def lay_over(values: dict[str, Any], source: EnvSettingsSource, plugins: Collection[str]) -> None:
    """Change `values` as the source's variables say. An empty variable counts as unset."""
    by_depth: dict[int, dict[str, str]] = {}
    for name, text in source.env_vars.items():
        if text and name.startswith(PREFIX):
            key = name.removeprefix(PREFIX)
            if "__" not in key and key.lower() not in CoreSettings.model_fields:
                raise ConfigError(
                    f"unknown key {name}; two underscores go between a table and its key, "
                    f"as in {PREFIX}{key.replace('_', '__', 1)}"
                )
            by_depth.setdefault(key.count("__"), {})[f"tables__{key}"] = text
    # Given a whole table and one of its keys at once, the source would drop one of the two.
    for depth in sorted(by_depth):
        source.env_vars = by_depth[depth]
        _merge(values, source()["tables"], plugins, PREFIX)


def _merge(
    table: dict[str, Any],
    nested: Mapping[str, Any],
    plugins: Collection[str],
    prefix: str,
    keep_case: bool = False,
) -> None:
    for part, value in nested.items():
        # A variable's name cannot hold a hyphen, so it is matched with the names that are known.
        spelt = (known for known in (*table, *plugins) if known.upper().replace("-", "_") == part)
        key = part if keep_case else next(spelt, part.lower())
        name = prefix + part
        if isinstance(value, str):
            table[key] = _decoded(name, value)
        elif isinstance(table.setdefault(key, {}), dict):
            _merge(table[key], value, plugins, f"{name}__", keep_case=key == "env")
        else:
            raise ConfigError(f"{name}__{next(iter(value))}: {key!r} is not a table")


def _decoded(name: str, text: str) -> object:
    try:
        return json.loads(text) if text.startswith(("[", "{")) else text
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{name}: a list or table must be JSON ({error})") from None
