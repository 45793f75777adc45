"""Ends a turn whose agent has answered. Claude Code would wait for its background commands."""

import asyncio
from collections.abc import AsyncIterator

from daemon.agents.fields import Json, text
from daemon.agents.headless.process import AgentProcess

LINGER = 5.0  # for a command that is about to end, and for the transcript to be written
WAKING = 30.0  # for the agent to take up a task's report, which is not certain to wake it
NOTE = (
    "Commands that run in the background are stopped a few seconds after your answer. "
    "If you need the result of one, wait for it before you answer."
)


class Answer:
    """Is shown each row. An answer is final once no subagent or workflow is yet to report."""

    def __init__(self) -> None:
        self._given = False
        self._linger = LINGER
        self._helpers: set[str] = set()

    @property
    def is_final(self) -> bool:
        return self._given and not self._helpers

    def see(self, row: Json) -> None:
        match row.get("type"), row.get("subtype"):
            case "result", _:
                self._given, self._linger = True, LINGER
            case "system", "init":  # it goes on, as after a task's report
                self._given = False
            case "system", "task_started":
                if any(kind in text(row, "task_type") for kind in ("agent", "workflow")):
                    self._helpers.add(text(row, "task_id"))
            case "system", "task_notification":
                self._helpers.discard(text(row, "task_id"))
                self._linger = WAKING

    async def rows(self, claude: AgentProcess) -> AsyncIterator[Json]:
        """Its rows, until it ends or has lingered over a final answer."""
        final_since = None
        while True:
            now = asyncio.get_running_loop().time()
            final_since = (final_since or now) if self.is_final else None
            try:
                async with asyncio.timeout_at(final_since and final_since + self._linger):
                    row = await claude.next_row()
            except TimeoutError:
                return
            if row is None:
                return
            self.see(row)
            yield row
