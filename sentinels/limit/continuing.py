"""The Continue button: wakes the agent where it stands, or else resumes it for one turn."""

import asyncio
import contextlib
import os
from dataclasses import replace

from daemon.agents.supervision.model import RunTerms
from daemon.agents.supervision.supervisor import Supervisor
from daemon.base import plain
from daemon.base.text import new_id, span
from daemon.plugin import (
    AgentRunner,
    Context,
    Conversation,
    Notice,
    Press,
    Refusal,
    TurnResult,
    events,
    excerpt,
)
from sentinels.limit.detector import RUN_PREFIX
from sentinels.limit.kinds import LimitContinued, LimitFinished
from sentinels.limit.settings import Settings

PROMPT = "The rate limit has passed. Continue where you left off."
WAKE_PATIENCE = 5.0

# The store's key for the runs that Continue has begun, by conversation.
_UNDER_WAY = "limit:continuing"


class Continuer:
    """Carries out a press of Continue, and tells the owner what came of it.

    A press is stored until its turn is over, so that one which a restart cuts short is reported.
    """

    def __init__(self, context: Context[Settings]) -> None:
        self._context = context
        self._store = context.store
        self._interrupted = self._under_way()

    def obstacle(self, conversation: str) -> str:
        """Why this conversation cannot be resumed from here; empty if it can."""
        try:
            who = self._context.conversations.get(conversation)
            if who.host:
                return f"it runs on {who.host}"
            if not os.path.isdir(who.cwd):
                return f"{who.cwd} is gone"
            return self._context.lookup(AgentRunner, who.agent).problem()
        except Refusal as refusal:
            return str(refusal)

    def press(self, press: Press) -> str:
        context = self._context
        conversation, _, turn = press.id.partition(":")
        who = context.conversations.get(conversation)
        if context.shadow:
            return "limit is in shadow, and starts nothing."
        if who.id in self._under_way() or str(who.turn) != turn:
            return "It has already continued."
        if context.desk.paused:
            return "All work is paused. Resume it, and press again."
        if ceiling := context.budget.check(who.agent):
            return plain.sentence(ceiling.message)
        if obstacle := self.obstacle(who.id):
            return f"It cannot be continued from here: {obstacle}"
        run = RUN_PREFIX + new_id()
        self._store.put(_UNDER_WAY, self._under_way() | {who.id: run})
        context.emit(LimitContinued(run=run, by=press.by), who.id, conversation=who.id)
        self._store.after_commit(lambda: context.spawn(self._continue(who, run, press.by)))
        return f"Continuing {who.name}."

    async def report_interrupted(self) -> None:
        """Account for the turns that the last stop of this plug-in cut short."""
        for conversation, run in self._interrupted.items():
            with contextlib.suppress(Refusal):
                who = self._context.conversations.get(conversation)
                self._finish(who, run, TurnResult(failure="error", error="nightdesk was stopped"))
                runner = self._context.lookup(AgentRunner, who.agent)
                await runner.recover(run, who.session, await self._first_folder(who))

    def _under_way(self) -> dict[str, str]:
        return self._store.get(_UNDER_WAY) or {}

    async def _continue(self, who: Conversation, run: str, by: str) -> None:
        try:
            woke = who.state != "ended" and await self._wake(who, by)
            result = None if woke else await self._resume(who, run)
        except Refusal as refusal:
            result = TurnResult(failure="error", error=str(refusal))
        self._finish(who, run, result)

    async def _wake(self, who: Conversation, by: str) -> bool:
        """Whether a hook that waits beside the agent has taken the owner's word."""
        context = self._context
        context.tell_agent(who.id, PROMPT, origin="owner", sender=by)
        await asyncio.sleep(WAKE_PATIENCE)
        moved_on = context.conversations.get(who.id).turn != who.turn
        return moved_on or not context.inbox.has_word_from_owner(who.id)

    async def _resume(self, who: Conversation, run: str) -> TurnResult:
        context = self._context
        runner = context.lookup(AgentRunner, who.agent)
        terms = RunTerms(agent=who.agent, profile=context.settings.profile)
        cwd = await self._first_folder(who)
        with Supervisor(context=context, run=run, terms=terms, cwd=cwd) as supervisor:
            report = await supervisor.turn(runner, PROMPT, handle=who.session)
        if report.outcome == "timeout":
            raise Refusal(f"It took longer than {span(context.settings.turn_timeout)}.")
        if report.outcome == "budget":
            raise Refusal(report.result.error)
        return replace(report.result, denied=tuple(report.denials))

    async def _first_folder(self, who: Conversation) -> str:
        """Agents file a session under the folder where it began, wherever it has moved since."""
        history = self._context.history(
            since=0, names=[events.ConversationStarted], conversation=who.id
        )
        starts = [event.read(events.ConversationStarted) async for event in history]
        return starts[0].cwd if starts else who.cwd

    def _finish(self, who: Conversation, run: str, result: TurnResult | None) -> None:
        """With no result, the agent woke at its terminal, and the inbox has said so."""
        outcome = (result.failure or "done") if result else "woke"
        with self._store.transaction():
            others = {key: other for key, other in self._under_way().items() if other != run}
            self._store.put(_UNDER_WAY, others)
            self._context.emit(LimitFinished(run=run, outcome=outcome), who.id, conversation=who.id)
            # Another rate limit is a new stop, which the detector reports.
            if result and result.failure != "rate-limit":
                self._context.notify(_notice(who, result))


def _notice(who: Conversation, result: TurnResult) -> Notice:
    verb = "did not finish" if result.failure else "has finished"
    denied = [f"Denied: {excerpt(plain.sentence(call), 200)}" for call in result.denied[:5]]
    return Notice(
        title=f"{who.name} {verb} the turn that you continued",
        text="\n".join(filter(None, [excerpt(result.error, 500), *denied])),
        block=excerpt(result.reply, 1500),
        priority="important" if result.failure else "routine",
        conversation=who.id,
    )
