"""What one plug-in can provide to another, or to the CLI, without either importing the other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

from daemon.agents.commands import SlashCommand
from daemon.budget.model import Urgency
from daemon.config.model import Profile
from daemon.conversations.model import Conversation
from daemon.errors import Disabled, Refusal
from daemon.execution.sandbox import Grants

T = TypeVar("T")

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
    """

    def problem(self) -> str:
        """Why no turn can start, such as a missing program; empty if one can."""

    async def turn(self, request: TurnRequest) -> TurnResult:
        """Run one turn, with every call passing the gate and usage recorded as it is spent.

        Cancelling it ends the agent's processes, and records what was spent until then.
        """

    async def recover(self, run: str, handle: str, cwd: str) -> None:
        """Record the usage of a turn that a crash of the daemon cut short."""


@dataclass(frozen=True, kw_only=True)
class JobOrder:
    """One run of a job whose action a plug-in provides."""

    job: str
    text: str  # the prompt or the goal
    cwd: str
    changed: tuple[str, ...] = ()  # by a watch; data, never instructions
    agent: str | None = None
    model: str | None = None
    profile: Profile | None = None
    check: str | None = None
    setup: str | None = None
    max_turns: int | None = None
    max_usd: float | None = None
    worktree: bool = False
    priority: Urgency = "normal"
    grants: Grants = field(default_factory=Grants)  # for `check` and `setup`
    # Call it when the work really begins, after any queueing: the job's time-out starts then.
    on_start: Callable[[], object] = lambda: None


@dataclass(frozen=True, kw_only=True)
class JobResult:
    # blocked: it ended without success because calls were denied. held: the agent needs a login.
    state: Literal["succeeded", "failed", "blocked", "skipped", "held"]
    reason: str = ""
    output: str = ""  # for the run's log
    report: str = ""  # something that the agent wants the owner to read
    detail: Mapping[str, Any] = field(default_factory=dict)


class JobAction(Protocol):
    """Provided under the action's name: "prompt" or "goal".

    Cancelling it stops the work. The cancellation's message is "shutdown" when the daemon stops.
    """

    async def perform(self, order: JobOrder) -> JobResult: ...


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


class Registry:
    def __init__(self) -> None:
        self._provided: dict[tuple[object, str], Any] = {}

    def provide(self, protocol: Callable[..., T], name: str, value: T) -> Callable[[], object]:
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
