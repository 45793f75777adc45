"""Job actions that a plug-in provides, such as running an agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from daemon.budget.model import Urgency
from daemon.config.model import Profile
from daemon.execution.sandbox import Grants
from daemon.notices.model import Button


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
    state: Literal["succeeded", "failed", "blocked", "skipped", "held", "cancelled"]
    reason: str = ""
    output: str = ""  # for the run's log
    report: str = ""  # something that the agent wants the owner to read
    summary: str = ""  # what the plug-in itself says in the notice of that report, or of a failure
    buttons: tuple[Button, ...] = ()  # for the same notices
    detail: Mapping[str, Any] = field(default_factory=dict)


class JobAction(Protocol):
    """Provided under the action's name: "prompt" or "goal".

    Cancelling it stops the work. The cancellation's message is "shutdown" when the daemon stops.
    """

    async def perform(self, order: JobOrder) -> JobResult: ...


@runtime_checkable
class DurableJobAction(JobAction, Protocol):
    """A `JobAction` that stores its work, so that a job's run outlasts a restart with it.

    Jobs then call these in place of `perform`. Work whose ticket is no longer among
    `context.jobs.tickets(ACTION)` has no run that waits for it.
    """

    @property
    def plugin(self) -> str:
        """The provider's name. While its flag is on, a run waits for it to come back."""

    async def submit(self, order: JobOrder, keep: Callable[[str], object]) -> JobResult | None:
        """Store the work, and call `keep` with a ticket for it in the same transaction.

        A result is for work that is not taken.
        """

    async def follow(self, ticket: str, on_start: Callable[[float], object]) -> JobResult | None:
        """Wait for the work's end. None if the plug-in is unloaded first.

        Once the work has begun, call `on_start` with the time at which it did. Cancelling this
        leaves the work alone.
        """

    def stop(self, ticket: str, why: str) -> None:
        """Have the work end soon, as `cancelled` unless it is over already."""
