"""Reads config.toml, with .env, systemd credentials and the environment laid over it."""

import io
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream

from daemon.base.errors import ConfigError
from daemon.base.files import read_text
from daemon.base.home import Home
from daemon.base.masking import remember_secret
from daemon.base.text import did_you_mean
from daemon.config.fields import read_table
from daemon.config.manifest import Manifest
from daemon.config.model import Config, CoreSettings, JobDefaults, Mode

PREFIX = "NIGHTDESK_"
_SECRET_KEY = re.compile("token|secret|password|key$", re.IGNORECASE)
# As pasted from a web page, and before any string or comment on its line.
_ODD_SPACE = re.compile(r"""^[^"'#\n]*?([\xa0\u2000-\u200b\u202f\u3000])""", re.MULTILINE)


def load(home: Home, manifests: Mapping[str, Manifest]) -> Config:
    values = parse_toml(read_text(home.config), home.config)
    _remember_secrets(values)
    config = _build(values, manifests, str(home.config))
    for origin, variables in _overlays(home):
        if variables:
            for name, text in variables.items():
                _lay_over(values, name, text, manifests, origin)
            _remember_secrets(values)
            config = _build(values, manifests, origin)
    return config


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = "; curly quotes must be straight ones" if re.search("= *[“”‘’]", text) else ""
        if odd := _ODD_SPACE.search(text):
            line = text.count("\n", 0, odd.end()) + 1
            hint += f"; line {line} has an invisible U+{ord(odd[1]):04X}, so type it again"
        raise ConfigError(f"{path}: {error}{hint}") from None
    except RecursionError:
        raise ConfigError(f"{path}: values are nested too deeply") from None


def _overlays(home: Home) -> Iterator[tuple[str, dict[str, str]]]:
    """Sources of NIGHTDESK_* variables, weakest first. An empty value counts as unset."""
    saved = {}
    for line in parse_stream(io.StringIO(read_text(home.env))):
        if line.error or (line.key and line.value is None):
            raise ConfigError(f"{home.env}, line {line.original.line}: expected NAME=value")
        if line.key and line.value and line.key.upper().startswith(PREFIX):
            saved[line.key.upper()] = line.value
    saved.pop("NIGHTDESK_HOME", None)
    yield str(home.env), saved
    if folder := os.environ.get("CREDENTIALS_DIRECTORY"):
        given = {path.name: read_text(path).strip() for path in Path(folder).glob(f"{PREFIX}*")}
        yield "the service's credentials", {name: text for name, text in given.items() if text}
    # The environment is shared with other programs, so only names that look like keys count.
    plain = (f"{PREFIX}TIMEZONE", f"{PREFIX}DEVELOPMENT")
    yield (
        "the environment",
        {
            name: text
            for name, text in os.environ.items()
            if text and name.startswith(PREFIX) and ("__" in name or name in plain)
        },
    )


def _lay_over(
    values: dict[str, Any], name: str, text: str, manifests: Mapping[str, Manifest], origin: str
) -> None:
    parts = name.removeprefix(PREFIX).split("__")
    if len(parts) == 1 and parts[0].lower() not in CoreSettings.model_fields:
        raise ConfigError(
            f"{origin}: unknown key {name}; two underscores go between a table and its key, "
            f"as in {PREFIX}{parts[0].replace('_', '__', 1)}"
        )
    table, key = values, ""
    for part in parts:
        if key:
            table = table.setdefault(key, {})
            if not isinstance(table, dict):
                raise ConfigError(f"{origin}: {name}: {key!r} is not a table")
        # A variable's name cannot hold a hyphen, and names under `env` keep their case.
        spelt = (known for known in (*table, *manifests) if known.upper().replace("-", "_") == part)
        key = part if key == "env" else next(spelt, part.lower())
    try:
        table[key] = json.loads(text) if text.startswith(("[", "{")) else text
    except ValueError as error:
        raise ConfigError(f"{origin}: {name}: a list or table must be JSON ({error})") from None


def _build(values: dict[str, Any], manifests: Mapping[str, Manifest], origin: str) -> Config:
    try:
        _check_names(values, manifests)
        own = {key: value for key, value in values.items() if key in CoreSettings.model_fields}
        jobs = {}
        if isinstance(listed := own.get("jobs"), dict):
            jobs = {name: job for name, job in listed.items() if isinstance(job, dict)}
            own["jobs"] = {key: value for key, value in listed.items() if key not in jobs}
            if misplaced := own["jobs"].keys() & {"cron", "every", "at", "watch", "run"}:
                known = ", ".join(JobDefaults.model_fields)
                raise ConfigError(
                    f"jobs.{min(misplaced)} belongs in a table [jobs.NAME]; [jobs] takes {known}"
                )
        core = read_table(CoreSettings, own)
        for flag in core.flags.keys() - manifests.keys():
            raise ConfigError(f"unknown flag {flag!r}{did_you_mean(flag, manifests)}")
    except ConfigError as error:
        raise ConfigError(f"{origin}: {error}") from None
    tables = {name: _dig(values, manifest.table) for name, manifest in manifests.items()}
    modes = {name: mode_of(manifest, core, tables[name]) for name, manifest in manifests.items()}
    return Config(core, modes, tables, jobs)


def mode_of(manifest: Manifest, core: CoreSettings, table: object) -> Mode:
    if manifest.name in core.flags:
        return core.flags[manifest.name]
    if manifest.needs and not (isinstance(table, dict) and table.get(manifest.needs)):
        return "off"
    return "on" if core.development else manifest.default


def _check_names(values: dict[str, Any], manifests: Mapping[str, Manifest]) -> None:
    tables = [manifest.table.partition(".") for manifest in manifests.values()]
    known = {*CoreSettings.model_fields, *(outer for outer, _, _ in tables)}
    for key, value in values.items():
        if key not in known:
            raise ConfigError(f"unknown key {key!r}{did_you_mean(key, known)}")
        if inner := [name for outer, _, name in tables if outer == key and name]:
            if not isinstance(value, dict):
                raise ConfigError(f"{key}: expected tables such as [{key}.{inner[0]}]")
            for name in value.keys() - inner:
                raise ConfigError(f"unknown key '{key}.{name}'{did_you_mean(name, inner)}")


def _dig(values: Any, dotted: str) -> Any:
    for part in dotted.split("."):
        values = values.get(part, {})
    return values


def _remember_secrets(values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        if isinstance(value, dict):
            _remember_secrets(value)
        elif isinstance(value, str) and _SECRET_KEY.search(key) and not value.isdigit():
            remember_secret(value.strip())
