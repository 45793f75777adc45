"""A headless turn of OpenCode."""

from bridges.agents.opencode.settings import PROGRAM, Settings
from daemon.plugin import HeadlessTurn, TurnResult


class Turn(HeadlessTurn[Settings]):
    program = PROGRAM

    async def run(self) -> TurnResult:
        return TurnResult(failure="spawn", error="nightdesk cannot start OpenCode's turns yet")
