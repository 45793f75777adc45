"""Where one plug-in finds what another provides, without importing it."""

from collections.abc import Callable
from typing import Any, TypeVar

from daemon.base.errors import Disabled, Refusal

T = TypeVar("T")


class Registry:
    """Objects by the protocol that they follow and a name, such as the runner of one agent."""

    def __init__(self) -> None:
        self._provided: dict[tuple[object, str], Any] = {}

    def provide(self, protocol: Callable[..., T], name: str, value: T) -> Callable[[], object]:
        """Returns the function that withdraws it."""
        if (protocol, name) in self._provided:
            raise Refusal(f"another plug-in already provides {name}")
        self._provided[protocol, name] = value
        return lambda: self._provided.pop((protocol, name))

    def all(self, protocol: Callable[..., T]) -> dict[str, T]:
        return {name: value for (kind, name), value in self._provided.items() if kind is protocol}

    def lookup(self, protocol: Callable[..., T], name: str) -> T:
        """Look it up at each use: its plug-in may have been switched off since."""
        if name not in (provided := self.all(protocol)):
            raise Disabled(f"nothing that is on provides {name!r}")
        return provided[name]
