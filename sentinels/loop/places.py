"""The `max_concurrent` places in which runs work."""

from collections.abc import Callable

from daemon.base.clock import Bell
from daemon.plugin import Context
from sentinels.loop.settings import Settings

IsIdle = Callable[[], bool]  # whether a run waits for a person just now


class Places:
    """A run gives up its place while it is paused, and gets the next free one before the queue.

    One that waits for a person does not count meanwhile. An answer cannot be kept waiting, so it
    then goes on at once, and for a time more runs work than there are places.
    """

    def __init__(self, context: Context[Settings]) -> None:
        self._context = context
        self._taken: dict[str, IsIdle] = {}
        self._returning: list[str] = []
        self.changed = Bell(context.now)  # rings whenever another run may be able to go on

    @property
    def working(self) -> list[str]:
        return sorted(run_id for run_id, is_idle in self._taken.items() if not is_idle())

    @property
    def wanted_by(self) -> list[str]:
        return [*self.working, *self._returning]

    @property
    def full(self) -> bool:
        return len(self.wanted_by) >= self._context.settings.max_concurrent

    def take(self, run_id: str, is_idle: IsIdle = lambda: False) -> None:
        self._taken[run_id] = is_idle

    def take_back(self, run_id: str, is_idle: IsIdle) -> bool:
        """If there is no room yet, the run is in line for it, and asks again at `changed`."""
        if run_id in self._taken:
            return True
        if run_id not in self._returning:
            self._returning.append(run_id)
        room = self._context.settings.max_concurrent - len(self.working)
        if self._returning.index(run_id) >= room:
            return False
        self._returning.remove(run_id)
        self.take(run_id, is_idle)
        return True

    def leave(self, run_id: str) -> None:
        if run_id in self._returning:
            self._returning.remove(run_id)
        elif not self._taken.pop(run_id, None):
            return
        self.changed.ring()
