"""What the plug-in that works through tasks tells the one that reports on the night."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from pydantic import Field

from daemon.base.wire import Model

WEAKENED = "tests-weakened"


@dataclass(frozen=True, kw_only=True)
class Task:
    """A run that is queued or under way. Its texts are masked."""

    id: str
    goal: str
    project: str
    agent: str
    status: str = "queued"  # or running, or paused
    job: str | None = None
    position: int | None = None  # in the queue, from 1
    wait: str = ""  # why it stands still. Empty if it runs, or lacks only a place
    after: str | None = None  # the run that it still waits for
    until: float | None = None  # when the wait is over, if that is known
    stuck: bool = False  # no waiting ends it: the owner has to do something
    release: str = ""  # the command that lets it start, if the owner has to decide on this task
    has_stand_in: bool = False  # another agent may take it while its own is at a limit
    max_usd: float | None = None  # the lowest cap on all its spend


class RunRemark(Model):
    kind: str
    text: str


class EndedRun(Model):
    """A run that has ended, as it stands now. Its texts are masked."""

    id: str
    goal: str
    project: str
    agent: str
    job: str | None = None
    stop_reason: str
    stop_detail: str = ""
    check_passed: bool | None = None  # None if no check was run after its last turn
    cost_usd: float = 0
    diffstat: str = ""
    changed_nothing: bool = False  # a task that is done all the same
    account: str = ""  # the agent's last words
    branch: str | None = None
    base: str | None = None
    warnings: list[RunRemark] = Field(default_factory=list)
    denied: list[str] = Field(default_factory=list)
    landed: str | None = None  # merged, dropped or published
    landing: str = ""  # what is being done with its work, or why that was refused
    commands: list[str] = Field(default_factory=list)  # what the owner can do with it next


class Backlog(Protocol):
    """Provided under the name of the plug-in that has the buttons `review` and `handover`."""

    def tasks(self) -> list[Task]:
        """Those under way, and then the queue in its order."""

    async def ended_runs(self, also: Collection[str]) -> list[EndedRun]:
        """All whose branch waits for the owner, and those of `also` that it still knows."""

    async def handover_obstacles(self) -> dict[str, str]:
        """By each of the owner's live conversations that no task continues yet, why none can.

        The text is empty for one that can be handed over.
        """
