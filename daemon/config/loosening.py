"""Finds the changes to the settings that give agents or other people more room."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from daemon.config.manifest import Manifest
from daemon.config.model import PRICES_URL, Config, Profile

Snapshot = dict[str, Any]

_PROFILES: tuple[str, ...] = get_args(Profile)


def snapshot(config: Config, manifests: Mapping[str, Manifest]) -> Snapshot:
    """The guarded settings by dotted key, as plain data that can be stored across restarts."""
    core = config.core.model_dump(mode="json", include={"policy", "budget"})
    flat = {"server.host": config.core.server.host, "jobs.sandbox": config.core.jobs.sandbox}
    for project, table in core["policy"].pop("projects").items():
        core[f'policy.projects."{project}"'] = table
    for name, table in core.items():
        flat |= {f"{name}.{key}": value for key, value in table.items()}
    for name, manifest in manifests.items():
        if isinstance(table := config.tables[name], dict):
            for key in manifest.announce:
                flat |= _announced(manifest.table, table, key)
        if manifest.attach:
            flat[f"flags.{name}"] = config.modes[name] == "on"
    return flat


def _announced(name: str, table: Mapping[str, Any], key: str) -> Snapshot:
    """`projects.*.hosts` stands for `hosts` in each table under `projects`."""
    outer, _, inner = key.partition(".*.")
    value = table.get(outer)
    if not inner:
        return {f"{name}.{key}": _plain(key, value)}
    return {
        f'{name}.{outer}."{each}".{inner}': _plain(inner, keys.get(inner, []))
        for each, keys in (value.items() if isinstance(value, dict) else ())
        if isinstance(keys, dict)
    }


def _plain(key: str, value: object) -> Any:
    """The value as JSON data. Variables may hold API keys, so only their names are kept."""
    if key == "env" and isinstance(value, dict):
        return sorted(value)
    return json.loads(json.dumps(value, default=str))


def loosenings(old: Snapshot, new: Snapshot) -> Iterator[str]:
    """A line for the owner about each key that is looser in `new`."""
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key), new.get(key)
        if before != after and _looser(key, before, after, new):
            yield f"{key}: {_say(before)} → {_say(after)}"


def _looser(key: str, before: Any, after: Any, new: Snapshot) -> bool:
    """Whether the change gives more room. What counts as more depends on the key."""
    name = key.rpartition(".")[2]
    if not key.startswith(("flags.", "policy.", "budget.", "jobs.")):
        # A plug-in's values are unchecked here and its defaults unknown: only less is surely safe.
        shrunk = isinstance(after, list | dict) and not _members(after) - _members(before)
        walled_in = name in ("confine", "sandbox") and after is True
        return key in new and not (shrunk or walled_in)
    if key.startswith("flags.") or name in ("judge_all", "sandbox"):
        return bool(before) and not after
    if name == "profile":
        general = new["policy.profile"]
        return _PROFILES.index(after or general) > _PROFILES.index(before or general)
    if name in ("ask", "deny"):
        return bool(_members(before) - _members(after))
    if name == "prices_url":
        return bool(after != PRICES_URL)
    if name == "reserve_percent":
        return bool(after < before)
    if name.endswith(("_usd", "_tokens", "_percent")):
        return before is not None and (after is None or after > before)
    return bool(_members(after) - _members(before))


def _members(value: Any) -> set[str]:
    if isinstance(value, dict):
        value = list(value.items())
    items = value if isinstance(value, list) else [value]
    return {str(item) for item in items if item}


def _say(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    return "not set" if value is None else str(value)
