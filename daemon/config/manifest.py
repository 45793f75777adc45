"""What is known of a plug-in without importing it: the plugin.toml in its package."""

import importlib
import pkgutil
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata, util
from pathlib import Path
from typing import Any, Literal

from daemon.base.errors import ConfigError
from daemon.config.fields import Table, read_table

GROUP = "nightdesk.plugins"


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """A plug-in described as data. docs/plugins.md says what each key does."""

    name: str
    package: str
    table: str
    kind: Literal["sentinel", "bridge"] = "sentinel"
    summary: str = ""
    default: Literal["off", "on"] = "off"
    needs: str = ""
    channel: bool = False
    routes: Sequence[str] = ()
    protected: Sequence[str] = ()
    announce: Sequence[str] = ()
    environment: Sequence[str] = ()
    credentials: Mapping[str, str] = field(default_factory=dict)
    refusals: Mapping[str, str] = field(default_factory=dict)
    commands: Mapping[str, Sequence[str]] = field(default_factory=dict)
    init: str = ""
    init_if: str = ""
    doctor: str = ""
    attach: str = ""
    version: str = ""
    joins_attach: str = ""
    detector: str = ""
    problem: str = ""  # why its manifest could not be read

    def load(self, reference: str) -> Any:
        """Import "module:name", where the module lies in the plug-in's package."""
        module, _, name = reference.partition(":")
        return pkgutil.resolve_name(f"{self.package}{'.' if module else ''}{module}:{name}")


def discover() -> dict[str, Manifest]:
    points = sorted(metadata.entry_points(group=GROUP), key=lambda point: point.name)
    return {point.name: _read(point.name, point.module) for point in points}


def _read(name: str, package: str) -> Manifest:
    try:
        spec = util.find_spec(package)
        if spec is None or not spec.submodule_search_locations:
            raise ImportError(f"{package} is not a package")
        path = Path(next(iter(spec.submodule_search_locations)), "plugin.toml")
        values = {"table": name, **tomllib.loads(path.read_text("utf-8-sig"))}
        return Manifest(name=name, package=package, **values)
    except (ImportError, OSError, ValueError, TypeError) as error:
        return Manifest(name=name, package=package, table=name, problem=f"plugin.toml: {error}")


def read_settings(manifest: Manifest, table: object) -> Any:
    """Import the plug-in and check its table against its `Settings`."""
    if manifest.problem:
        raise ConfigError(manifest.problem)
    model = getattr(importlib.import_module(manifest.package), "Settings", Table)
    return read_table(model, table, manifest.table)


def protected_paths(manifests: Mapping[str, Manifest]) -> list[str]:
    """The paths that agents may not change. They count whether or not their plug-in is on."""
    return [path for manifest in manifests.values() for path in manifest.protected]


def refusals(manifests: Mapping[str, Manifest]) -> dict[str, Mapping[str, str]]:
    """By agent and hook event, the reply with which the hook client refuses a call."""
    return {name: manifest.refusals for name, manifest in manifests.items() if manifest.refusals}


def credentials(manifests: Mapping[str, Manifest]) -> dict[str, str]:
    """By variable, the file from which systemd is to load it as a credential."""
    return {
        name: file for manifest in manifests.values() for name, file in manifest.credentials.items()
    }
