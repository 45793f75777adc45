"""Asks the owner about a host, and acts on the answer."""

import contextlib

from daemon.approvals.model import Choice, Subject
from daemon.base.masking import mask
from daemon.conversations.model import name
from daemon.network.addresses import Place
from daemon.network.model import Host, Refused
from daemon.network.warden import entry_for, how_to_allow
from daemon.plugin import Approval, Context, Event, NotFound, events
from sentinels.loop.host_records import Answer, HostCard, HostRecords
from sentinels.loop.model import Run
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings

MOST_CARDS = 10  # for one run
KIND = "host"

_CHOICES = (Choice("run", "Allow for this run"), Choice("project", "Allow for this project"))
_CAUTIONS: dict[Place, str] = {
    "machine": "⚠️ This is a server on your own machine, outside the sandbox. Allow lets the run "
    "do whatever that server lets local programs do.",
    "private": "⚠️ This address is in your private network, not on the internet.",
}


class HostCards:
    """A run has one card for each host. It stays open after the run, for the project's sake."""

    def __init__(self, context: Context[Settings]) -> None:
        self._context = context
        self._hosts = HostRecords(context)
        self._runs = Records(context)

    def card_for(self, run: Run, step: str, wanted: Host, place: Place) -> HostCard:
        """The run's card for this host, new if need be. Raises Refused if it may have no more."""
        entry = str(entry_for(wanted))
        cards = self._hosts.cards_of(run.id)
        if card := next((card for card in cards if card.host == entry), None):
            return card
        if len(cards) >= MOST_CARDS:
            raise Refused(f"{how_to_allow(wanted)} This run has asked about {MOST_CARDS} hosts.")
        context = self._context
        who = "agent" if step == "turn" else step
        at_any_port = "" if wanted.addresses else " Allow opens every port of this host."
        subject = Subject(
            kind=KIND,
            body=mask(entry),
            why=f"the {who} of run {run.id} asks for port {wanted.port}, "
            f"and `hosts` does not list it.{at_any_port}",
            caution=_CAUTIONS.get(place, ""),
            title=name(run.label, run.order.title, run.branch or ""),
            agent=run.order.agent,
            project=run.project,
            cwd=run.workdir,
            run=run.id,
            choices=_CHOICES,
        )
        with context.store.transaction():
            approval = context.approvals.open(subject, put_off=True, at_once=True)
            card = HostCard(
                id=approval.id,
                run=run.id,
                project=run.project,
                host=entry,
                answer="pending",
                at=context.now(),
            )
            self._hosts.add_card(card)
        return card

    def follow_answers(self) -> None:
        """From now on, and those that came while the loop was not there to hear them."""

        def on_settled(event: Event) -> None:
            if event.detail.get("kind") == KIND:
                self._take_answers()

        settled = (events.ApprovalDecided, events.ApprovalExpired, events.ApprovalCancelled)
        self._context.subscribe(on_settled, *settled)
        self._take_answers()

    def _take_answers(self) -> None:
        with self._context.store.transaction():
            for card in self._hosts.answered("pending"):
                try:
                    approval = self._context.approvals.get(card.id)
                except NotFound:
                    self._hosts.set_answer(card, "closed")
                    continue
                if approval.status != "pending":
                    self._take(card, approval)
            self._close_needless()

    def _take(self, card: HostCard, approval: Approval) -> None:
        answer = _answer(approval)
        self._hosts.set_answer(card, answer)
        if answer in ("run", "project"):
            self._tell_allowed(card)
        elif answer == "denied":
            reason = f" They wrote: {approval.reason}" if approval.reason else ""
            self.tell(card.run, f"The owner has denied {card.host}. Go on without it.{reason}")

    def _close_needless(self) -> None:
        """Other runs of a project may have asked for what is now allowed for all of it."""
        allowed = {(card.project, card.host) for card in self._hosts.answered("project")}
        for card in self._hosts.answered("pending"):
            if (card.project, card.host) in allowed:
                self._hosts.set_answer(card, "closed")
                self._context.approvals.cancel(card.id, "loop", "it is allowed for the project")
                self._tell_allowed(card)

    def _tell_allowed(self, card: HostCard) -> None:
        self.tell(card.run, f"The owner has allowed {card.host}. You can reach it now.")

    def tell(self, run_id: str, text: str) -> None:
        """Leave word for the run's agent, if there is one at work."""
        with contextlib.suppress(NotFound):  # a run is stored a moment after its setup begins
            run = self._runs.get(run_id)
            if run.conversation and not run.ending:
                self._context.tell_agent(run.conversation, text)

    def take_back(self, wanted: str, by: str) -> list[HostCard]:
        """Withdraw an Allow for a project, by its id, or those of a host. Raises NotFound."""
        wanted = wanted.strip().lower()
        found = [card for card in self._hosts.answered("project") if wanted in (card.id, card.host)]
        if not found:
            raise NotFound(
                "no such host is allowed for a project; `nightdesk loop hosts` lists them"
            )
        with self._context.store.transaction(durable=True):
            for card in found:
                self._hosts.set_answer(card, "closed")
                withdrawn = events.HostWithdrawn(host=card.host, project=card.project, by=by)
                self._context.emit(withdrawn, card.id)
        return found


def _answer(approval: Approval) -> Answer:
    if approval.status == "allowed":
        return "project" if approval.choice == "project" else "run"
    return "denied" if approval.status == "denied" else "closed"
