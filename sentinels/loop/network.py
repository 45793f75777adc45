"""What a run's sandboxed commands may reach."""

from collections.abc import Sequence
from typing import Literal

from daemon.execution.doors import Opening
from daemon.network.addresses import Place
from daemon.network.model import ANY, Host, Refused, Visit, read_entries, read_entry, spelled_out_in
from daemon.network.opening import way_out
from daemon.network.warden import Warden, entry_for, how_to_allow
from daemon.plugin import Context
from sentinels.loop.host_cards import HostCards
from sentinels.loop.host_records import HostCard, HostRecords
from sentinels.loop.model import Run
from sentinels.loop.settings import Settings

Step = Literal["setup", "check", "turn"]

QUICK_TAP = 15.0  # how long after a new card its connections wait, unless the owner is away


def opening(
    context: Context[Settings], run: Run, step: Step, own_hosts: Sequence[str] = ()
) -> Opening:
    """The way to other hosts for one step of the run."""
    return RunWarden(context, run, step, own_hosts).opening()


class RunWarden(Warden):
    """Follows the owner's lists as they change. For a confined run it also asks, by a card."""

    def __init__(
        self, context: Context[Settings], run: Run, step: Step, own_hosts: Sequence[str] = ()
    ) -> None:
        self._context = context
        self._run = run
        self._step = step
        self._own_hosts = read_entries(own_hosts)
        self._records = HostRecords(context)
        self._cards = HostCards(context)
        earlier = self._records.visits(run.id)
        super().__init__(
            _for_step(run, step, earlier, context.settings) if run.order.confined else [],
            daemon_url=lambda: context.url,
            record=self._store_visit,
            earlier=[visit for _, visit in earlier],
        )

    def opening(self) -> Opening:
        env = {} if self._step == "turn" else self._run.order.grants.env
        return way_out(self, env, self._listed())

    def allowed(self) -> Sequence[Host]:
        run = self._run
        by_card = self._records.allowed(run.id, run.project) if run.order.confined else ()
        return [*self._listed(), *super().allowed(), *read_entries(by_card)]

    def _listed(self) -> list[Host]:
        order = self._run.order
        return read_entries((*self._context.settings.hosts_for(order.cwd), *order.grants.hosts))

    def _is_agents_own(self, wanted: Host) -> bool:
        return any(host.covers(wanted) for host in self._own_hosts)

    async def ask(self, wanted: Host, place: Place) -> None:
        context = self._context
        if not self._run.order.confined or place == "reserved" or self._is_agents_own(wanted):
            raise Refused(how_to_allow(wanted))
        card = self._cards.card_for(self._run, self._step, wanted, place)
        if card.answer == "pending":
            self.note(wanted, "refused", _refusal(card))  # it may not stay for the answer
            if not context.desk.away:
                await context.approvals.settled(card.id, card.at + QUICK_TAP - context.now())
            card = self._cards.card_for(self._run, self._step, wanted, place)
        if entry_for(wanted) not in self.allowed():
            raise Refused(_refusal(card))

    def _store_visit(self, visit: Visit, is_first: bool) -> None:
        run = self._run
        with self._context.store.transaction():
            self._records.save_visit(run.id, self._step, visit)
            if is_first:
                event = visit.event(step=self._step, run=run.id, job=run.order.job)
                self._context.emit(event, run.id)
            # Of a refused tunnel, most programs show the agent no more than "403".
            is_news = visit.outcome == "refused" and not self._is_agents_own(visit.host)
            if is_news and self._step == "turn":
                self._cards.tell(run.id, visit.why)


def _refusal(card: HostCard) -> str:
    if card.answer == "pending":
        return (
            f"{card.host} is not in `hosts`. The owner has been asked ({card.id}), and you will be "
            "told if they allow it. Go on with what you can do without it."
        )
    if card.answer == "denied":
        return f"The owner has denied {card.host} for this run. Go on without it."
    return how_to_allow(read_entry(card.host))


def _for_step(
    run: Run, step: Step, earlier: Sequence[tuple[str, Visit]], settings: Settings
) -> list[Host]:
    """What a step of a confined run may reach besides the owner's lists."""
    hosts = [
        entry_for(visit.host)
        for made_by, visit in earlier
        if made_by == "setup" and visit.outcome != "refused"
    ]
    if step == "setup":
        hosts += spelled_out_in(run.order.setup or "")
    if (step == "setup" and settings.setup_network) or (
        step != "turn" and run.order.grants.network
    ):
        hosts.append(Host(ANY))
    return hosts
