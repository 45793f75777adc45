"""The sentinel's decisions, made from stored events alone."""

from daemon.plugin import Event, Finding
from sentinels.overlap.board import ACTIVITY_EVENTS, Board
from sentinels.overlap.pairs import Memory, decide
from sentinels.overlap.settings import Settings
from sentinels.overlap.wording import finding


class Replay:
    events = (*ACTIVITY_EVENTS, "overlap.scanned", "overlap.muted")

    def __init__(self, settings: Settings) -> None:
        self.interval = max(settings.cadence, 60)  # every change brings a look of its own
        self.lookback = settings.window
        self._cooldown, self._board = settings.cooldown, Board(settings.window)
        self._memories: dict[str, Memory] = {}
        self._muted: set[str] = set()

    def see(self, event: Event) -> bool:
        if event.event == "overlap.muted":
            self._muted.add(str(event.subject))
        self._board.see(event)
        return True

    def findings(self, now: float) -> list[Finding]:
        overlaps = self._board.overlaps(now)
        steps = list(decide(overlaps, self._memories, self._muted, self._cooldown, now))
        self._memories.update((step.key, step.memory) for step in steps)
        return [finding(s.overlap, now) for s in steps if s.overlap and s.memory.state == "nudged"]
