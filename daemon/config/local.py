"""The home and its settings, for commands that work without a daemon."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from daemon.base.home import Home
from daemon.config.load import load
from daemon.config.manifest import Manifest, discover, read_settings
from daemon.config.model import Config


class Local:
    """What a command, or a plug-in's `doctor` or `init`, knows with no daemon running."""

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

    @classmethod
    def absent(cls, name: str) -> "Check":
        """For a program that is not on this machine, which is no fault."""
        return cls(name, "not installed")

    @property
    def is_absent(self) -> bool:
        return self == Check.absent(self.name)
