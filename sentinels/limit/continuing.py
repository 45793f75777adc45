"""The Continue button: wakes the agent where it stands, or else resumes it for one turn."""

import asyncio
import contextlib
import os

from daemon.agents.billing import METERED_USD, metered_cap, note_billing
from daemon.agents.runner import Billing
from daemon.base.text import new_id, span
from daemon.budget.model import Spend
from daemon.gate.model import RunRules
from daemon.plugin import (
    AgentRunner,
    Context,
    Conversation,
    Notice,
    Press,
    Refusal,
    TurnRequest,
    TurnResult,
    excerpt,
)
from sentinels.limit.detector import RUN_PREFIX

PROMPT = "The rate limit has passed. Continue where you left off."
WAKE_PATIENCE = 5.0

_UNDER_WAY = "limit:continuing"  # conversation to run, so that a restart loses no tap unsaid


class Continuer:
    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self._cut_short = self._under_way()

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
            return ceiling.message
        if obstacle := self.obstacle(who.id):
            return f"It cannot be continued from here: {obstacle}"
        run = RUN_PREFIX + new_id()
        self._store.put(_UNDER_WAY, self._under_way() | {who.id: run})
        context.emit("limit.continued", who.id, conversation=who.id, run=run, by=press.by)
        self._store.after_commit(lambda: context.spawn(self._continue(who, run, press.by)))
        return f"Continuing {who.label}."

    async def own_up(self) -> None:
        """Account for the turns that the last stop of this plug-in cut short."""
        for conversation, run in self._cut_short.items():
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
        context, settings = self._context, self._context.settings
        runner, budget = context.lookup(AgentRunner, who.agent), context.budget
        billing: Billing = "unknown"

        def billed(said: Billing) -> None:
            nonlocal billing
            billing = said
            note_billing(context, who.agent, said)

        request = TurnRequest(
            run=run,
            prompt=PROMPT,
            cwd=await self._first_folder(who),
            handle=who.session,
            longest_hold=settings.ask_timeout,
            on_billing=billed,
        )
        rules = RunRules(profile=settings.profile, ask_timeout=settings.ask_timeout)
        release = context.gate.govern(run, rules)
        deadline = context.now() + settings.turn_timeout
        turn = asyncio.create_task(runner.turn(request))
        turn.add_done_callback(lambda _: budget.changed.ring())
        try:
            while not turn.done():
                ceiling = budget.check(who.agent, run=run, turn_began_at=Spend())
                if ceiling := ceiling or metered_cap(context, run, billing, self._metered_usd()):
                    raise Refusal(ceiling.message)
                if context.now() >= deadline:
                    raise Refusal(f"It took longer than {span(settings.turn_timeout)}.")
                await budget.changed.wait(deadline)
            return turn.result()
        finally:
            turn.cancel()
            await asyncio.wait([turn])
            release()

    def _metered_usd(self) -> float:
        """The loop's table is not checked while the loop is off, so it may hold anything."""
        with contextlib.suppress(KeyError, TypeError, ValueError):
            limit = self._context.settings.metered_usd or self._context.table("loop")["metered_usd"]
            if float(limit) > 0:
                return float(limit)
        return METERED_USD

    async def _first_folder(self, who: Conversation) -> str:
        """Agents file a session under the folder where it began, wherever it has moved since."""
        names = ("conversation.started",)
        starts = [e async for e in self._context.history(since=0, names=names, conversation=who.id)]
        return str(starts[0].detail["cwd"]) if starts else who.cwd

    def _finish(self, who: Conversation, run: str, result: TurnResult | None) -> None:
        """With no result, the agent woke at its terminal, and the inbox has said so."""
        with self._store.transaction():
            self._store.put(_UNDER_WAY, {k: v for k, v in self._under_way().items() if v != run})
            outcome = (result.failure or "done") if result else "woke"
            self._context.emit(
                "limit.finished", who.id, conversation=who.id, run=run, outcome=outcome
            )
            if result and result.failure != "rate-limit":  # which is a new stop, and said as one
                denied = [f"Denied: {excerpt(call, 200)}" for call in result.denied[:5]]
                notice = Notice(
                    title=f"{who.label} {'did not finish' if result.failure else 'has finished'} "
                    "the turn that you continued",
                    text="\n".join(filter(None, [excerpt(result.error, 500), *denied])),
                    block=excerpt(result.reply, 1500),
                    priority="important" if result.failure else "routine",
                    conversation=who.id,
                )
                self._context.notify(notice)
