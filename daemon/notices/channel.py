"""What a chat bridge provides, so that the rest can reach the owner through it."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, kw_only=True)
class ChannelHealth:
    reachable: bool
    detail: str = ""


class Channel(Protocol):
    """A way to reach the person. Provided under the plug-in's name."""

    def health(self) -> ChannelHealth: ...


class ChannelProbe(Protocol):
    """A channel that can try its way to the person. Provided under the same name."""

    async def probe(self) -> ChannelHealth:
        """Its health after that try, which makes no sound."""
