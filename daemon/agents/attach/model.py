"""What `nightdesk attach` asks of a bridge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from daemon.base.home import Home


@dataclass(frozen=True, kw_only=True)
class Attachment:
    """What an agent is to be attached to, and on what terms."""

    home: Home
    settings: Any  # the bridge's own table
    longest_hold: float  # in seconds
    strict: bool = False
    # Tool servers to register with the agent, as a command by name. The agent does not pass its
    # environment on to them, so the command itself names the home.
    servers: Mapping[str, Sequence[str]]


class Attacher(Protocol):
    """What a manifest's `attach` names. `attach` and `detach` return the lines to print."""

    def installed(self, settings: Any) -> bool: ...

    def attach(self, attachment: Attachment) -> list[str]: ...

    def detach(self, home: Home, settings: Any) -> list[str]: ...
