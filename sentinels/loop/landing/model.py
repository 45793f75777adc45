"""What a landing's action is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from daemon.plugin import Context
from sentinels.loop.model import Landed, Run
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings


@dataclass(frozen=True)
class Attempt:
    """One try at a landing. After a kill there is another, which finds what this one noted."""

    context: Context[Settings]
    records: Records
    run: Run  # as it was when the attempt began

    @property
    def progress(self) -> Mapping[str, str]:
        landing = self.records.get(self.run.id).landing
        assert landing
        return landing.progress

    def note(self, **progress: str) -> None:
        """It is on disk when this returns. Only on the event loop."""
        landing = self.records.get(self.run.id).landing
        assert landing
        with self.context.store.transaction(durable=True):
            noted = replace(landing, progress={**landing.progress, **progress})
            self.records.change(self.run.id, landing=noted)


@dataclass(frozen=True)
class Outcome:
    landed: Landed | None
    note: str  # what came of it, in a sentence for the owner
    changes: Mapping[str, Any] = field(default_factory=dict)  # to other fields of the run


# It raises Refusal only if nothing has changed.
Action = Callable[[Attempt], Awaitable[Outcome]]
