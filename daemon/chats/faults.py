"""What goes wrong with a chat service, in terms that hold for all of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

LONGEST_PAUSE = 15.0  # far below the time for which any service keeps a tap

# What can fail on its own:
#   poll     updates do not arrive
#   send     no message leaves
#   chat     the main chat takes no message, though another may stand in
#   message  one message was refused everywhere
Part = Literal["poll", "send", "chat", "message"]


@dataclass(frozen=True)
class Trouble:
    """A fault as `status` and `doctor` show it. docs/chats.md lists the states."""

    state: str
    detail: str
    fix: str

    def __str__(self) -> str:
        return f"{self.detail}. To fix it, {self.fix}."


@dataclass(frozen=True, kw_only=True)
class Fault:
    """What one failed call means."""

    trouble: Trouble
    cause: str  # in the service's own words
    wait: float | None = None  # the pause that the service asks for
    is_final: bool = False  # it lies in this very request, so making it again cannot help
    is_closed: bool = False  # no message would get through to that chat

    def pause(self, failures: int) -> float:
        """What the service asks for, or else half a second that doubles with each failure."""
        return min(2.0 ** min(failures - 2, 9), LONGEST_PAUSE) if self.wait is None else self.wait


@dataclass(frozen=True, kw_only=True)
class Service:
    """All that the kit knows of a chat service."""

    title: str
    error: type[Exception]  # the base of what its library raises
    read: Callable[..., Fault]  # the meaning of such an error
    unpaired: Trouble
    # The states that need the owner, each with the part whose success ends it, and a title for the
    # notice. An outage is not among them: word of it could only arrive once it is over.
    incidents: Mapping[str, tuple[Part, str]]

    def refusal(self, cause: str) -> Trouble:
        fix = "read it with `nightdesk pending` or on the page"
        return Trouble("refused", f"{self.title} refused a message ({cause})", fix)
