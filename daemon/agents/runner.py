"""What an agent's bridge provides, so that other plug-ins can run its headless turns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from daemon.agents.commands import SlashCommand
from daemon.budget.model import Ceiling
from daemon.conversations.model import Conversation
from daemon.execution.cell import Cell
from daemon.execution.doors import CLOSED, Opening

Billing = Literal["subscription", "api", "unknown"]


@dataclass(frozen=True, kw_only=True)
class TurnRequest:
    run: str
    prompt: str
    cwd: str
    model: str | None = None
    handle: str | None = None  # None starts a conversation
    longest_hold: float = 1800  # how long the gate may hold one call; hooks must outlast it
    # Called as soon as the agent's own id is known: `session` is the handle.
    on_conversation: Callable[[Conversation], object] = lambda _: None
    # Called before the first request to the model, and again if that changes. Until a runner has
    # said "subscription", here or in a result, its turns count as metered.
    on_billing: Callable[[Billing], object] = lambda _: None
    # The owner's slash command. `prompt` then holds what goes with it, and is never a command.
    command: SlashCommand | None = None
    cell: Cell | None = None  # the whole agent is to run in here
    # A cell's way to other hosts. It is given those that the agent's program calls by itself, which
    # are refused without a card.
    network: Callable[[Sequence[str]], Opening] = lambda _: CLOSED
    # The ceiling that this turn has reached, if any. The model's door then passes no request.
    ceiling: Callable[[], Ceiling | None] = lambda: None


@dataclass(frozen=True, kw_only=True)
class TurnResult:
    handle: str | None = None
    reply: str = ""
    # rate-limit: a quota is spent until `resets_at`. transient: worth a retry after a pause.
    failure: Literal["spawn", "login", "rate-limit", "transient", "error"] | None = None
    error: str = ""  # for `login`, it says how to log in again
    resets_at: float | None = None
    denied: tuple[str, ...] = ()  # the calls that were refused, a line each
    billing: Billing = "unknown"


class AgentRunner(Protocol):
    """Runs headless turns. Provided under the agent's name.

    One that runs a request's `command` also has `takes_commands = True`. No other is given one.
    Likewise a `cell` goes only to one whose `confinement_problem()` returns no words.
    One that can fork the owner's conversations has `histories()`, which returns a `Histories`.
    """

    def problem(self) -> str:
        """Why no turn can start, such as a missing program; empty if one can."""

    async def turn(self, request: TurnRequest) -> TurnResult:
        """Run one turn, with every call passing the gate and usage recorded as it is spent.

        Cancelling it ends the agent's processes, and records what was spent until then.
        """

    async def recover(self, run: str, handle: str, cwd: str) -> None:
        """Record the usage of a turn that a crash of the daemon cut short."""
