"""The home and its settings, for commands that work without a daemon."""

import time
import tomllib
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from daemon.config.fields import parse_duration
from daemon.config.load import load
from daemon.config.model import Config
from daemon.errors import Invalid
from daemon.home import Home
from daemon.plugins.manifest import Manifest, discover, read_settings


class Local:
    def __init__(self, home: Home | None = None) -> None:
        self.home = home or Home.locate()

    @cached_property
    def manifests(self) -> dict[str, Manifest]:
        return discover()

    def config(self) -> Config:
        """The files as they are now. Raises ConfigError."""
        return load(self.home, self.manifests)

    def settings(self, plugin: str) -> Any:
        """A plug-in's checked `Settings`. Raises ConfigError."""
        return read_settings(self.manifests[plugin], self.config().tables[plugin])


@dataclass(frozen=True)
class Check:
    """One line of `doctor`. With a `fix`, it has failed, or is a warning if `optional`."""

    name: str
    detail: str
    fix: str = ""
    optional: bool = False


def moment(text: str) -> float:
    """A time from the command line: a duration ago, such as 8h, or an ISO date or time."""
    try:
        return (
            datetime.fromisoformat(text).timestamp()
            if "-" in text
            else time.time() - parse_duration(text)
        )
    except ValueError:
        raise Invalid(f"{text!r} is neither a duration such as 8h nor an ISO time") from None


def setting(text: str) -> tuple[str, object]:
    """KEY=VALUE from the command line. The value is TOML, or else plain text."""
    key, _, value = text.partition("=")
    try:
        parsed = tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value
    return key, value if hasattr(parsed, "isoformat") else parsed
