"""Takes the turns of the night's tasks. It writes files, and runs no command."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from daemon.plugin import Context, SessionRef, TurnRequest, TurnResult
from demo import shop

TURN_SECONDS = 0.5
LIMIT_SECONDS = 4


@dataclass
class Runner:
    """If it `has_limit`, its very first turn meets that."""

    context: Context
    name: str
    has_limit: bool = False

    def problem(self) -> str:
        return ""

    async def turn(self, request: TurnRequest) -> TurnResult:
        context = self.context
        if self.has_limit and not context.store.get("scripted:limited"):
            context.store.put("scripted:limited", True)
            return TurnResult(failure="rate-limit", resets_at=context.now() + LIMIT_SECONDS)
        # A later prompt does not repeat the goal.
        known = request.handle or request.prompt
        goal = next((goal for goal in shop.TURNS if goal in known), None)
        if goal is None:
            return TurnResult(
                failure="spawn", error="A scripted agent knows only the demo's tasks."
            )
        session = f"{request.run} {goal}"
        ref = SessionRef(agent=self.name, session=session, cwd=request.cwd, run=request.run)
        request.on_conversation(context.reports.prompt(ref, "", typed=False))
        turn = next(turn for turn in shop.TURNS[goal] if turn.cue in request.prompt)
        await asyncio.sleep(TURN_SECONDS)
        for name, text in turn.writes.items():
            await asyncio.to_thread(Path(request.cwd, name).write_text, text)
        context.reports.turn_ended(ref, turn.reply)
        return TurnResult(handle=session, reply=turn.reply)

    async def recover(self, run: str, handle: str, cwd: str) -> None:
        """Its turns cost nothing, so a kill leaves no usage to record."""
