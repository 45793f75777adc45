"""Writing to a conversation and stopping it, whichever kind it is and wherever the owner is."""

from dataclasses import dataclass

from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Approval
from daemon.base.registry import Registry
from daemon.base.text import count
from daemon.conversations.inbox import Inbox
from daemon.conversations.model import Conversation
from daemon.conversations.registry import Conversations
from daemon.events.kinds import ConversationEnded
from daemon.events.model import Event
from daemon.gate.controls import Controls
from daemon.notices.board import Notices
from daemon.notices.model import Notice
from daemon.remote.model import SOURCE, DrivenRun, RunDriver
from daemon.store.database import Store


@dataclass(frozen=True)
class Stop:
    conversations: list[Conversation]
    message: str


@dataclass(kw_only=True)
class Remote:
    """Each action gives a message for the owner, which says what has really happened."""

    store: Store
    conversations: Conversations
    inbox: Inbox
    approvals: Approvals
    controls: Controls
    notices: Notices
    registry: Registry

    def on_event(self, event: Event) -> None:
        if event.is_a(ConversationEnded) and event.conversation:
            self.inbox.revise_receipts(self.conversations.get(event.conversation))

    def run_of(self, who: Conversation) -> DrivenRun | None:
        driver = self._driver_of(who)
        return driver.find(who.run) if driver else None

    def _driver_of(self, who: Conversation) -> RunDriver | None:
        drivers = self.registry.all(RunDriver).values() if who.run else ()
        return next((driver for driver in drivers if driver.find(who.run)), None)

    def live(self) -> list[Conversation]:
        """Those that can be written to. A run's is among them also between its turns."""
        own = [who for who in self.conversations.live() if not self._driver_of(who)]
        return [*own, *self._of_runs()]

    def busy(self) -> list[Conversation]:
        """Those that there is a point in stopping."""
        own = [who for who in self.controls.busy() if not self._driver_of(who)]
        return [*own, *self._of_runs()]

    def _of_runs(self) -> list[Conversation]:
        drivers = self.registry.all(RunDriver).values()
        return [self.conversations.get(each) for one in drivers for each in one.conversations()]

    def write(self, conversation: str, text: str, by: str) -> str:
        """It never continues a run that is over. The owner's chats get a receipt."""
        who = self.conversations.get(conversation)
        if driver := self._steers(who):
            receipt = Notice(
                title=f"Queued for {who.name}",
                text=self.outlook(who),
                priority="reply",
                conversation=who.id,
            )
            with self.store.transaction(durable=True):
                driver.steer(who.run, text, by)
                self.notices.post(SOURCE, receipt)
        else:
            self.inbox.put_from_owner(who.id, text, by)
        who = self.conversations.get(who.id)  # trying to wake it may have shown that it has gone
        return f"Queued for {who.name}. {self.outlook(who)}"

    def outlook(self, who: Conversation) -> str:
        """When it gets words that are written now."""
        run = self.run_of(who)
        if run and run.is_over:
            return "Its run has ended, and it gets this only if you continue that."
        if who.state == "ended" and not run:
            return "It has ended, and gets this only if it is resumed."
        if who.state in ("working", "waiting"):
            return self._outlook_in_a_turn(who)
        if who.run:
            return "It gets this if its run takes another turn."
        if self.inbox.listening.has(who.id):
            return "That wakes it."
        return "It cannot be woken from here now, and gets this when it next wakes or is prompted."

    def _outlook_in_a_turn(self, who: Conversation) -> str:
        if who.halted:
            return "It is being stopped, and gets this when it next wakes or is prompted."
        if self.cards_that_hold(who.id):
            return "It waits for your answer to its card, and gets this after that."
        if who.state == "waiting":
            return "It gets this once the dialog at its terminal is answered."
        return "It gets this at its next step."

    def cards_that_hold(self, conversation: str) -> list[Approval]:
        pending = self.approvals.pending()
        return [each for each in pending if each.conversation == conversation and not each.put_off]

    def _steers(self, who: Conversation) -> RunDriver | None:
        """Between a run's turns no hook comes, so its driver has to pass the words on."""
        run = self.run_of(who)
        is_between_turns = run and not run.is_over and who.state in ("idle", "ended")
        return self._driver_of(who) if is_between_turns else None

    def stop(self, target: str, by: str) -> Stop:
        """One conversation, with its run if it has one, or `all`."""
        with self.store.transaction(durable=True):
            chosen = self.busy() if target == "all" else [self.conversations.named(target)]
            lines = [self._stop_one(who, by) for who in chosen]
            halted = self.controls.stop(target, by)
        nobody = "No agent was working."
        if self.registry.all(RunDriver):
            # Such a run has no conversation yet. Its driver hears of the stop as an event.
            nobody += " Any run that was being prepared is stopped."
        return Stop(halted, "\n".join(lines) or nobody)

    def _stop_one(self, who: Conversation, by: str) -> str:
        driver, run = self._driver_of(who), self.run_of(who)
        if driver and run and not run.is_over:
            driver.stop(run.id, by)
            said = f"Stopping {who.name}, and its run with it."
        elif run or who.state == "ended":
            return f"{who.name} had already ended."
        elif self.conversations.will_go_on(who):
            said = f"Stopped {who.name}. It was waiting, and will not go on by itself."
        elif who.state == "idle":
            said = f"{who.name} was not working."
        elif self.cards_that_hold(who.id):
            said = f"Stopping {who.name}. The call that waited for you is refused."
        elif who.state == "waiting":
            said = f"Stopping {who.name} at its next call. A dialog at its terminal stays open."
        else:
            said = f"Stopping {who.name} at its next call. A command that is running goes on."
        if unread := self.inbox.take_back(who):
            said += f" Taken back: {count(unread, 'message')} that it had not read."
        return said
