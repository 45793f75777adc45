"""Reads config.toml, with .env, systemd credentials and the environment laid over it."""

import contextlib
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from daemon.base.errors import ConfigError
from daemon.base.files import read_text
from daemon.base.home import Home
from daemon.base.masking import remember_secret
from daemon.base.text import did_you_mean
from daemon.config.fields import read_table
from daemon.config.manifest import Manifest
from daemon.config.model import Config, CoreSettings, JobDefaults, Mode

_SECRET_KEY = re.compile("token|secret|password|key$", re.IGNORECASE)
# An invisible space, as pasted from a web page. Within a string or a comment it does no harm.
_ODD_SPACE = re.compile(r"""^[^"'#\n]*?([\xa0\u2000-\u200b\u202f\u3000])""", re.MULTILINE)


def load(home: Home, manifests: Mapping[str, Manifest]) -> Config:
    """The settings are checked after each source, so an error names the one that brought it."""
    # pydantic-settings is slow to import, and many commands import this module but load nothing.
    from daemon.config import variables

    values = parse_toml(read_text(home.config), home.config)
    with _blaming(str(home.config)):
        config = _build(values, manifests)
    for origin, source in variables.sources(home):
        with _blaming(origin):
            variables.lay_over(values, source, manifests)
            config = _build(values, manifests)
    return config


def flag_overrider(home: Home, manifests: Mapping[str, Manifest], name: str) -> str:
    """The strongest source whose variables set this flag, whatever config.toml says; or nothing."""
    from daemon.config import variables

    found = ""
    for origin, source in variables.sources(home):
        untouched = object()
        values: dict[str, Any] = {"flags": {name: untouched}}
        variables.lay_over(values, source, manifests)
        if values["flags"].get(name) is not untouched:
            found = origin
    return found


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


@contextlib.contextmanager
def _blaming(origin: str) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{origin}: {error}") from None


def _build(values: dict[str, Any], manifests: Mapping[str, Manifest]) -> Config:
    _remember_secrets(values)  # first, so that they are masked in any message
    _check_names(values, manifests)
    own = {key: value for key, value in values.items() if key in CoreSettings.model_fields}
    jobs: dict[str, dict[str, Any]] = {}
    if isinstance(own.get("jobs"), dict):
        own["jobs"], jobs = _split_jobs(own["jobs"])
    core = read_table(CoreSettings, own)
    for flag in core.flags.keys() - manifests.keys():
        raise ConfigError(f"unknown flag {flag!r}{did_you_mean(flag, manifests)}")
    tables = {name: table_at(values, manifest.table) for name, manifest in manifests.items()}
    modes = {name: mode_of(manifest, core, tables[name]) for name, manifest in manifests.items()}
    return Config(core, modes, tables, jobs)


def _split_jobs(table: dict[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The plain keys of [jobs], and its sub-tables, which are the jobs."""
    jobs = {name: job for name, job in table.items() if isinstance(job, dict)}
    defaults = {key: value for key, value in table.items() if key not in jobs}
    if misplaced := defaults.keys() & {"cron", "every", "at", "watch", "run"}:
        known = ", ".join(JobDefaults.model_fields)
        raise ConfigError(
            f"jobs.{min(misplaced)} belongs in a table [jobs.NAME]; [jobs] takes {known}"
        )
    return defaults, jobs


def mode_of(manifest: Manifest, core: CoreSettings, table: object) -> Mode:
    if manifest.name in core.flags:
        return core.flags[manifest.name]
    if manifest.needs and not (isinstance(table, dict) and table.get(manifest.needs)):
        return "off"
    return "on" if core.development else manifest.default


def _check_names(values: dict[str, Any], manifests: Mapping[str, Manifest]) -> None:
    """A plug-in's table is either at the top, or one level down, as [agents.codex] is."""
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


def table_at(values: Any, dotted: str) -> Any:
    for part in dotted.split("."):
        values = values.get(part, {})
    return values


def _remember_secrets(values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        if isinstance(value, dict):
            _remember_secrets(value)
        elif isinstance(value, str) and _SECRET_KEY.search(key) and not value.isdigit():
            remember_secret(value.strip())
