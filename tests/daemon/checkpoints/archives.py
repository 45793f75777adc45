"""An archive used directly, as a worker uses it."""

import time

from daemon.checkpoints.archive import orders
from daemon.checkpoints.archive.terms import BackTo, Needed, Place, Whose
from daemon.checkpoints.model import Span


class Kept:
    """A checkout with its archive. `call` stands for one call of the conversation "agent"."""

    def __init__(self, folder, *, max_file_size=2**20, max_size=2**30):
        self.root = folder / "shop"
        self.root.mkdir(exist_ok=True)
        self.place = Place(
            checkout=str(self.root),
            folder=str(folder / "checkpoints/shop"),
            max_file_size=max_file_size,
            max_size=max_size,
        )
        self.moment = 0
        self.spans = []

    def scan(self, *needed):
        scanned = orders.scan(self.place, self.moment + 1, self.moment, needed)
        self.moment = scanned.moment
        return scanned

    def catch_up(self):
        """Make the next moment a real one: later than the files so far, and before the next."""
        self.moment = max(self.moment, time.time_ns() // 1000)
        time.sleep(0.02)  # a file's time is that of the kernel's last tick

    def unheld(self, path, **options):
        return self.scan(Needed(str(self.root / path), **options)).unheld

    def call(self, action, turn=1):
        began = self.scan().moment
        action()
        span = {"conversation": "agent", "turn": turn, "checkout": str(self.root), "began": began}
        self.spans.append(Span(**span, ended=self.scan().moment, is_call=True, finished=True))

    def whose(self, turn=None):
        return Whose(conversation="agent", turn=turn, spans=tuple(self.spans))

    def changes(self, turn=None):
        return orders.changes(self.place, self.whose(turn), True)

    def undo(self, turn=None):
        return self._revert(self.whose(turn))

    def back_to(self, moment, *paths):
        return self._revert(BackTo(moment=moment, paths=paths))

    def redo(self):
        return self._revert(BackTo(moment=self.before_undo, redo=True))

    def _revert(self, what):
        self.before_undo = self.scan().moment
        undone = orders.undo(self.place, what, False, "")
        self.scan()
        return undone
