"""What a run's sandboxed commands may reach."""

from collections.abc import Sequence
from typing import Literal

from daemon.execution.doors import Opening
from daemon.network.model import ANY, Host, Visit, read_entries, spelled_out_in
from daemon.network.opening import way_out
from daemon.network.warden import Warden, entry_for
from daemon.plugin import Context
from sentinels.loop.host_records import HostRecords
from sentinels.loop.model import Run
from sentinels.loop.settings import Settings

Step = Literal["setup", "check", "turn"]


def opening(
    context: Context[Settings], run: Run, step: Step, own_hosts: Sequence[str] = ()
) -> Opening:
    """The way to other hosts for one step of the run."""
    return RunWarden(context, run, step, own_hosts).opening()


class RunWarden(Warden):
    """Adds to the owner's lists what the run's setup used."""

    def __init__(
        self, context: Context[Settings], run: Run, step: Step, own_hosts: Sequence[str] = ()
    ) -> None:
        self._context = context
        self._run = run
        self._step = step
        self._records = HostRecords(context)
        earlier = self._records.visits(run.id)
        super().__init__(
            _for_step(run, step, earlier, context.settings) if run.order.confined else [],
            daemon_url=context.url,
            record=self._store_visit,
            earlier=[visit for _, visit in earlier],
        )

    def opening(self) -> Opening:
        env = {} if self._step == "turn" else self._run.order.grants.env
        return way_out(self, env, kept=self._owners_lists())

    def allowed(self) -> Sequence[Host]:
        return [*self._owners_lists(), *self.listed]

    def _owners_lists(self) -> list[Host]:
        return read_entries((*self._context.settings.hosts, *self._run.order.grants.hosts))

    def _store_visit(self, visit: Visit) -> None:
        run = self._run
        with self._context.store.transaction():
            self._records.add_visit(run.id, self._step, visit)
            self._context.emit(visit.event(step=self._step, run=run.id, job=run.order.job), run.id)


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
