"""What a supervised turn is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar

from daemon.agents.context import KitContext
from daemon.agents.runner import TurnResult
from daemon.budget.model import Spend, Urgency
from daemon.config.model import Profile

T = TypeVar("T")

# finished and error: the agent ended the turn. timeout and budget: the supervisor did.
Outcome = Literal["finished", "error", "timeout", "budget"]
Denials = Mapping[str, str]  # why, by call


@dataclass(frozen=True, kw_only=True)
class RunTerms:
    """Which agent takes a run's turns, and what it may do and spend."""

    agent: str
    profile: Profile
    model: str | None = None
    max_usd: float | None = None
    urgency: Urgency = "high"
    confined: bool = False  # each turn is then given a cell


@dataclass(frozen=True, kw_only=True)
class TurnReport:
    """How a turn ended. If it was cut short, `result` holds only the cause, as its `error`."""

    outcome: Outcome
    result: TurnResult
    spent: Spend  # in this turn
    denials: Denials  # in the whole run so far

    @property
    def cut_short(self) -> bool:
        return self.outcome in ("timeout", "budget")


class TurnSettings(Protocol):
    """The keys that a plug-in which starts turns has in its own config table."""

    @property
    def turn_timeout(self) -> float: ...

    @property
    def ask_timeout(self) -> float: ...

    @property
    def metered_usd(self) -> float | None: ...


class SupervisingContext(KitContext[TurnSettings], Protocol):
    """The context of a plug-in that starts turns."""

    def table(self, plugin: str) -> dict[str, Any]: ...

    def providers(self, protocol: Callable[..., T]) -> dict[str, T]: ...
