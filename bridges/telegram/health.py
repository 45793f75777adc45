"""Whether taps arrive and messages leave. A send that works says nothing about polls."""

import contextlib
import math
import sqlite3
from typing import Any, Literal, get_args

from bridges.telegram.errors import CONFLICT, UNPAIRED, Trouble
from bridges.telegram.kinds import HealthChanged
from bridges.telegram.settings import Settings
from daemon.base.clock import iso
from daemon.base.text import span
from daemon.plugin import ChannelHealth, Context

# What can fail on its own:
#   poll     updates do not arrive
#   send     no message leaves
#   chat     the main chat takes no message, though a private one may stand in
#   message  one message was refused everywhere
Part = Literal["poll", "send", "chat", "message"]

# Two pollers win by turns, so one good poll does not show that the other has gone.
CONFLICT_OVER = 120.0

# The states that need the owner, and the part whose success ends each. An outage is not among
# them: word of it could only arrive once it is over.
_INCIDENTS: dict[str, tuple[Part, str]] = {
    "conflict": ("poll", "Another program polls this Telegram bot"),
    "webhook": ("poll", "A webhook takes this Telegram bot's updates"),
    "unauthorized": ("poll", "Telegram rejected the bot token"),
    "blocked": ("chat", "The Telegram bot could not write to its chat"),
}
_CONNECTING = Trouble("connecting", "no poll has completed yet", "wait a moment")


def _state(trouble: Trouble | None) -> str:
    return trouble.state if trouble else "ok"


class Health:
    """Keeps the present trouble of each part, and tells the owner of those that need them.

    It also works while the database is locked or full: only the event or the notice is lost.
    """

    def __init__(self, context: Context[Settings]) -> None:
        self._context = context
        self._outbox = context.outbox()
        self._troubles: dict[Part, Trouble | None] = dict.fromkeys(get_args(Part))
        self._troubles["poll"] = _CONNECTING
        self._last_poll: float | None = None
        self._last_conflict = -math.inf
        self.username = ""

    def worked(self, part: Part) -> None:
        if part == "poll":
            self._last_poll = self._context.now()
        with contextlib.suppress(sqlite3.OperationalError):
            self._set(part, None)
            for state, (ended_by, _) in _INCIDENTS.items():
                if ended_by == part and not (state == "conflict" and self._contested()):
                    self._context.recovered(state, "Telegram works again")

    def failed(self, part: Part, trouble: Trouble, pause: float | None = None) -> None:
        if trouble == CONFLICT:
            self._last_conflict = self._context.now()
        known = self._troubles[part]
        if known is None or known.state != trouble.state or trouble.state == "limited":
            self._context.log.warning(trouble.detail, during=part, retry_in=pause)
        with contextlib.suppress(sqlite3.OperationalError):
            self._set(part, trouble)
            if trouble.state in _INCIDENTS:
                _, title = _INCIDENTS[trouble.state]
                self._context.incident(trouble.state, title, str(trouble))

    def polls_work(self) -> bool:
        return self._troubles["poll"] is None

    def summary(self) -> ChannelHealth:
        trouble = self._trouble()
        return ChannelHealth(reachable=trouble is None, detail=str(trouble or ""))

    def section(self) -> dict[str, Any]:
        trouble = self._trouble()
        return {
            "state": _state(trouble),
            "problem": trouble.detail if trouble else "",
            "fix": trouble.fix if trouble else "",
            "bot": self.username,
            "botId": self._context.settings.bot_id,
            "lastPoll": self._last_poll and iso(self._last_poll),
            "contested": self._contested(),
            "queued": self._outbox.depth(),
        }

    def lines(self) -> list[str]:
        now = self._context.now()
        trouble = self._trouble()
        sentences = [str(trouble) if trouble else f"connected as @{self.username}."]
        if self._last_poll:
            sentences.append(f"Last poll {span(max(now - self._last_poll, 0))} ago.")
        if self._contested() and trouble != CONFLICT:
            sentences.append(f"Another program polled it {span(now - self._last_conflict)} ago.")
        if queued := self._outbox.depth():
            sentences.append(f"{queued} queued.")
        return [f"Telegram: {' '.join(sentences)}"]

    def _trouble(self) -> Trouble | None:
        """The gravest. A failed send counts only while something still waits to be sent."""
        unpaired = None if self._context.settings.users else UNPAIRED
        sending = self._troubles["send"] if self._outbox.depth() else None
        troubles = self._troubles
        return troubles["poll"] or unpaired or sending or troubles["chat"] or troubles["message"]

    def _contested(self) -> bool:
        return 0 <= self._context.now() - self._last_conflict < CONFLICT_OVER

    def _set(self, part: Part, trouble: Trouble | None) -> None:
        before = _state(self._troubles[part])
        after = _state(trouble)
        self._troubles[part] = trouble
        if before != after:
            cause = trouble.detail if trouble else ""
            self._context.emit(HealthChanged(cause=cause), part, before, after)
