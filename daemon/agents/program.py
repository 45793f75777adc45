"""An agent's program: the owner's settings for it, where it is, and what it is started with."""

import contextlib
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import Field
from pydantic.alias_generators import to_camel

from daemon.agents.versions import LowestVersion
from daemon.config.fields import Table
from daemon.execution.process import base_environment

_NETWORK = re.compile(r"(?i:(https?|all|no)_proxy)|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)")
_RUN_BY_NODE = re.compile(rb"#!\S*env .*\bnode\b")


class AgentSettings(Table):
    """The table [agents.NAME]. A bridge's `Settings` gives `command` its default."""

    command: str = Field(min_length=1)
    env: dict[str, str] = Field(default_factory=dict)

    def folder(self) -> Path:
        """Where the agent keeps the user's own settings, when it is started with `env`."""
        raise NotImplementedError

    def without_env(self) -> Self:
        """As the owner starts the agent, whatever is set for its runs."""
        return self.model_copy(update={"env": {}})


@dataclass(frozen=True, kw_only=True)
class Program:
    """What nightdesk must know of an agent's program to find it, vet it and start it."""

    name: str  # the plug-in's
    product: str  # as people call it
    lowest_version: str
    why_not_older: str  # completes "nightdesk needs X or newer, because …"
    upgrade: str  # the command that upgrades it
    inherited: tuple[str, ...] = ()  # variables that it gets from the daemon. Never a secret
    variables: Mapping[str, str] = field(default_factory=dict)  # the owner's `env` outranks them
    home_variable: str = ""  # for a program that writes to its home even when asked its version

    @property
    def status_key(self) -> str:
        """Of its section in GET /status."""
        return to_camel(self.name.replace("-", "_"))

    @cached_property
    def version(self) -> LowestVersion:
        return LowestVersion(
            agent=self.name,
            product=self.product,
            lowest=self.lowest_version,
            why=self.why_not_older,
            upgrade=self.upgrade,
            home_variable=self.home_variable,
        )

    def environment(self, settings: AgentSettings) -> dict[str, str]:
        """A key that would be billed gets in only by way of the owner's `env`."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name in self.inherited or _NETWORK.fullmatch(name)
        }
        return {**base_environment(), **inherited, **self.variables, **settings.env}

    def find(self, settings: AgentSettings) -> str | None:
        """Its path, on the PATH that it would be started with."""
        return _which(settings.command, settings)

    def problem(self, settings: AgentSettings) -> str:
        """Why the daemon cannot start it; empty if it can."""
        path = self.find(settings)
        if path is None:
            return (
                f"{settings.command} is not on the daemon's PATH; install {self.product}, or give "
                f"its full path as `command` under [agents.{self.name}]"
            )
        if _needs_node(path) and not _which("node", settings):
            return f"node, which {settings.command} needs, is not on the daemon's PATH"
        return ""


def _which(command: str, settings: AgentSettings) -> str | None:
    return shutil.which(os.path.expanduser(command), path=settings.env.get("PATH"))


def _needs_node(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return bool(_RUN_BY_NODE.match(file.read(100)))
    return False
