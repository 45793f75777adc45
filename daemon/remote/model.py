"""What plug-ins provide, so that the core can write to any conversation and tell of it once."""

from dataclasses import dataclass
from typing import Protocol

from daemon.notices.model import Button

SOURCE = "desk"
NEW_TASK = Button("New task", "new", plugin="loop")


class FailureReporter:
    """Provided under the name of a turn's failure, by a plug-in that tells the owner of those."""


@dataclass(frozen=True, kw_only=True)
class DrivenRun:
    """A run, as its driver knows it."""

    id: str
    doing: str  # such as "turn 2 of 10", or how it ended
    is_over: bool
    diff: Button  # sends all that it has changed so far
    card: Button  # opens its own card
    go_on: Button  # continues it, once it is over, with the text of the press


class RunDriver(Protocol):
    """Provided by a plug-in whose runs go on from turn to turn. It is called in a transaction."""

    def find(self, run: str) -> DrivenRun | None:
        """None if the run is not one of its own."""

    def conversations(self) -> list[str]:
        """The latest one of each run that is under way."""

    def steer(self, run: str, words: str, by: str) -> None:
        """Give the words to the run's next turn. Raises Refusal."""

    def stop(self, run: str, by: str) -> None: ...
