"""Whether taps arrive and messages leave. A send that works says nothing about polls."""

import contextlib
import math
import sqlite3
from typing import Any, Literal, get_args

from bridges.telegram.api import CONFLICT, UNPAIRED, Trouble
from daemon.base.clock import iso
from daemon.base.text import span
from daemon.plugin import ChannelHealth, Context

# send: whether messages leave at all. chat: whether the main chat takes them, or a private one
# stands in. message: whether one was refused everywhere.
Way = Literal["poll", "send", "chat", "message"]

# Two pollers win by turns, so one good poll does not show that the other has gone.
CONFLICT_OVER = 120.0

# The states that need the owner, and the way whose success ends each. An outage is not among
# them: word of it could only arrive once it is over.
_INCIDENTS: dict[str, tuple[Way, str]] = {
    "conflict": ("poll", "Another program polls this Telegram bot"),
    "webhook": ("poll", "A webhook takes this Telegram bot's updates"),
    "unauthorized": ("poll", "Telegram rejected the bot token"),
    "blocked": ("chat", "The Telegram bot could not write to its chat"),
}
_CONNECTING = Trouble("connecting", "no poll has completed yet", "wait a moment")


class Health:
    def __init__(self, context: Context) -> None:
        self._context, self._outbox = context, context.outbox()
        self._troubles: dict[Way, Trouble | None] = dict.fromkeys(get_args(Way))
        self._troubles["poll"] = _CONNECTING
        self._last_poll: float | None = None
        self._last_conflict = -math.inf
        self.username = ""

    def worked(self, way: Way) -> None:
        if way == "poll":
            self._last_poll = self._context.now()
        with contextlib.suppress(sqlite3.OperationalError):
            self._set(way, None)
            for state, (ended_by, _) in _INCIDENTS.items():
                if ended_by == way and not (state == "conflict" and self._contested()):
                    self._context.recovered(state, "Telegram works again")

    def failed(self, way: Way, trouble: Trouble, pause: float | None = None) -> None:
        if trouble == CONFLICT:
            self._last_conflict = self._context.now()
        known = self._troubles[way]
        if known is None or known.state != trouble.state or trouble.state == "limited":
            self._context.log.warning(trouble.detail, during=way, retry_in=pause)
        with contextlib.suppress(sqlite3.OperationalError):
            self._set(way, trouble)
            if trouble.state in _INCIDENTS:
                self._context.incident(trouble.state, _INCIDENTS[trouble.state][1], str(trouble))

    def health(self) -> ChannelHealth:
        trouble = self._trouble()
        return ChannelHealth(reachable=trouble is None, detail=str(trouble or ""))

    def section(self) -> dict[str, Any]:
        trouble = self._trouble()
        return {
            "state": trouble.state if trouble else "ok",
            "problem": trouble.detail if trouble else "",
            "fix": trouble.fix if trouble else "",
            "bot": self.username,
            "botId": self._context.settings.bot_id,
            "lastPoll": self._last_poll and iso(self._last_poll),
            "contested": self._contested(),
            "queued": self._outbox.depth(),
        }

    def lines(self) -> list[str]:
        now, trouble = self._context.now(), self._trouble()
        parts = [str(trouble) if trouble else f"connected as @{self.username}."]
        if self._last_poll:
            parts.append(f"Last poll {span(max(now - self._last_poll, 0))} ago.")
        if self._contested() and trouble != CONFLICT:
            parts.append(f"Another program polled it {span(now - self._last_conflict)} ago.")
        if queued := self._outbox.depth():
            parts.append(f"{queued} queued.")
        return [f"Telegram: {' '.join(parts)}"]

    def _trouble(self) -> Trouble | None:
        unpaired = None if self._context.settings.users else UNPAIRED
        sending = self._troubles["send"] if self._outbox.depth() else None
        troubles = self._troubles
        return troubles["poll"] or unpaired or sending or troubles["chat"] or troubles["message"]

    def _contested(self) -> bool:
        return 0 <= self._context.now() - self._last_conflict < CONFLICT_OVER

    def _set(self, way: Way, trouble: Trouble | None) -> None:
        before, after = (t.state if t else "ok" for t in (self._troubles[way], trouble))
        self._troubles[way] = trouble
        if before != after:
            cause = trouble.detail if trouble else ""
            self._context.emit("telegram.health", way, before, after, cause=cause)
