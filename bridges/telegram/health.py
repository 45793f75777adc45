"""The bridge's health, which also remembers that another program has polled the bot."""

import math
from typing import Any

from bridges.telegram.errors import CONFLICT, TELEGRAM
from bridges.telegram.settings import Settings
from daemon.base.text import span
from daemon.chats.faults import Part, Trouble
from daemon.chats.health import Health
from daemon.plugin import Context

# Two pollers win by turns, so one good poll does not show that the other has gone.
CONFLICT_OVER = 120.0


class TelegramHealth(Health):
    def __init__(self, context: Context[Settings]) -> None:
        super().__init__(context, TELEGRAM)
        self._last_conflict = -math.inf

    def failed(self, part: Part, trouble: Trouble, pause: float | None = None) -> None:
        if trouble == CONFLICT:
            self._last_conflict = self._context.now()
        super().failed(part, trouble, pause)

    def lingers(self, state: str) -> bool:
        return state == CONFLICT.state and 0 <= self._since_conflict() < CONFLICT_OVER

    def remarks(self) -> list[str]:
        if self.lingers(CONFLICT.state) and self.trouble() != CONFLICT:
            return [f"Another program polled it {span(self._since_conflict())} ago."]
        return []

    def section(self) -> dict[str, Any]:
        own = {"botId": self._context.settings.bot_id, "contested": self.lingers(CONFLICT.state)}
        return super().section() | own

    def _since_conflict(self) -> float:
        return self._context.now() - self._last_conflict
