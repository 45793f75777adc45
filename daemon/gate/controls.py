"""What the owner's stop, switches and ceilings do to the work that is under way."""

from collections.abc import Callable

from daemon.approvals.ledger import Approvals
from daemon.base.errors import Refusal
from daemon.budget.service import Budget
from daemon.conversations.model import Conversation
from daemon.conversations.registry import Conversations
from daemon.events.kinds import (
    BudgetRaised,
    ConfigReloaded,
    DeskAway,
    DeskBack,
    DeskResumed,
    DeskStopped,
    LoopContinued,
    LoopEnded,
    RunEnded,
)
from daemon.events.log import Events
from daemon.events.model import Event
from daemon.gate.desk import Desk
from daemon.store.database import Store

_ENDS_OF_RUNS = (LoopEnded.event, RunEnded.event)


class Controls:
    """Stops conversations, and lets held calls go on once the cause of their hold is gone."""

    def __init__(
        self,
        *,
        store: Store,
        events: Events,
        conversations: Conversations,
        approvals: Approvals,
        budget: Budget,
        desk: Desk,
    ) -> None:
        self._store = store
        self._events = events
        self._conversations = conversations
        self._approvals = approvals
        self._budget = budget
        self._desk = desk
        look_at_holds_again = budget.changed.ring
        # By name, since every event of every call is looked up here.
        self._reactions: dict[str, list[Callable[[], None]]] = {
            DeskResumed.event: [approvals.end_pause],
            DeskAway.event: [approvals.wake_all, approvals.redraw_cards],
            DeskBack.event: [approvals.wake_all, approvals.redraw_cards, look_at_holds_again],
            BudgetRaised.event: [look_at_holds_again],
            ConfigReloaded.event: [approvals.wake_all, approvals.redraw_cards, look_at_holds_again],
        }

    def on_event(self, event: Event) -> None:
        for react in self._reactions.get(event.event, ()):
            react()
        if event.event in _ENDS_OF_RUNS and event.subject:
            self._approvals.run_ended(event.subject)
        elif event.event == LoopContinued.event and event.subject:
            self._approvals.run_continued(event.subject)

    def busy(self) -> list[Conversation]:
        """The conversations that `all` stands for."""
        known = self._conversations
        return [who for who in known.live() if who.state != "idle" or known.will_go_on(who)]

    def stop(self, target: str, by: str) -> list[Conversation]:
        """Stop one conversation, or `all`: refuse what it waits for, and halt its next call."""
        chosen = self.busy() if target == "all" else [self._conversations.named(target)]
        with self._store.transaction(durable=True):
            for who in chosen:
                self._conversations.halt(who.id, by)
                self._approvals.withdraw(
                    who.id, None, "owner", "the owner has stopped the conversation"
                )
                self._approvals.take_back_offers(who.id)
            if target == "all":
                self._events.emit("desk", DeskStopped(by=by), "all")
        return chosen

    def accept_raise(self, ceiling: str, limit: float, *, day: float, by: str) -> None:
        """Take up an offer to raise a ceiling. It holds only for the day that began at `day`."""
        if day != self._budget.today().start:
            raise Refusal("That offer was for another day.")
        for each in self._budget.ceilings():
            if each.name == ceiling and each.limit >= limit:
                raise Refusal(f"That ceiling is {each.in_unit(each.limit)} already.")
        self._budget.raise_today(ceiling, limit, by)

    async def release_holds(self) -> None:
        """A call that a ceiling held goes on once that is raised or reset, or the owner is back."""
        while True:
            resets = [each.resets_at or 0 for each in self._budget.ceilings() if each.reached]
            for approval in self._approvals.held_by("budget"):
                still_holds = self._desk.away and self._budget.reached(approval.subject.agent)
                if not still_holds:
                    self._approvals.cancel(approval.id, "budget", "the ceiling no longer holds it")
            await self._budget.changed.wait(min(resets, default=None))
