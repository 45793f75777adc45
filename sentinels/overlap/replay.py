"""The sentinel's decisions, made from stored events alone."""

from daemon.plugin import Event, Finding
from sentinels.overlap.board import BOARD_EVENTS, Board
from sentinels.overlap.kinds import PairMuted
from sentinels.overlap.pairs import Memory, decide
from sentinels.overlap.settings import Settings
from sentinels.overlap.wording import finding


class Replay:
    """The detector for `nightdesk replay`. It keeps in memory what `Sentinel` stores."""

    events = (*BOARD_EVENTS, PairMuted)

    def __init__(self, settings: Settings) -> None:
        self.interval = max(settings.cadence, 60)  # every change brings a look of its own
        self._cooldown = settings.cooldown
        self._board = Board(settings.window)
        self.lookback = self._board.lookback
        self._memories: dict[str, Memory] = {}
        self._muted: set[str] = set()

    def see(self, event: Event) -> bool:
        if event.is_a(PairMuted):
            self._muted.add(str(event.subject))
        self._board.see(event)
        return True

    def findings(self, now: float) -> list[Finding]:
        overlaps = self._board.overlaps(now)
        steps = list(
            decide(overlaps, self._memories, self._muted, cooldown=self._cooldown, now=now)
        )
        self._memories.update((step.key, step.memory) for step in steps)
        return [
            finding(step.overlap, now)
            for step in steps
            if step.overlap and step.memory.state == "nudged"
        ]
