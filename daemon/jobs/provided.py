"""Job actions that a plug-in provides, such as running an agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from daemon.budget.model import Urgency
from daemon.config.model import Profile
from daemon.execution.sandbox import Grants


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
