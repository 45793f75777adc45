"""How a plug-in that starts work has it compared with other work, by the one that can."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol


@dataclass(frozen=True, kw_only=True)
class RunGoal:
    """What a run is for."""

    id: str
    goal: str
    branch: str | None
    status: Literal["queued", "live", "finished"]


@dataclass(frozen=True, kw_only=True)
class Likeness:
    """Work that a run may be repeating. Both texts quote that work, so they are data."""

    other: str  # the id of a run, a conversation or a topic
    description: str
    evidence: str


class WorkComparer(Protocol):
    async def compare(
        self, run: RunGoal, project: str, others: Sequence[RunGoal], exempt: Collection[str]
    ) -> list[Likeness]:
        """Compare a run that is about to begin with `others`, and with all live work in `project`.

        `project` is the owner's checkout. `exempt` has the ids of work that the run carries on.
        The owner is told here, if they are to be told, and the agent by the caller.
        """
