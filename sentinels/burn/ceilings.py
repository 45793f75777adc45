"""Tells the detector, which sees nothing but events, what the budget's ceilings are."""

from daemon.plugin import Context, Event, Table, events
from sentinels.burn.kinds import CeilingReading, CeilingsNoted


class CeilingRecorder:
    """Records the ceilings when they change. The detector adds later spend to them itself."""

    def __init__(self, context: Context[Table]) -> None:
        self._context = context
        self._noted_limits: object = None

    def start(self) -> None:
        self._note(even_if_unchanged=False)
        self._context.subscribe(
            self._hear, events.UsageRecorded, events.BudgetRaised, events.ConfigReloaded
        )

    def _hear(self, event: Event) -> None:
        usage = event.of(events.UsageRecorded)
        spent_at = event.ts if usage is None or usage.first is None else usage.first
        # The detector adds all spend to every ceiling. That is wrong for spend from before
        # today, so it is given a fresh reading.
        self._note(even_if_unchanged=spent_at < self._context.budget.today().start)

    def _note(self, *, even_if_unchanged: bool) -> None:
        ceilings = [each for each in self._context.budget.ceilings() if each.unit != "percent"]
        limits = [(each.name, each.limit, each.resets_at) for each in ceilings]
        if limits == self._noted_limits and not even_if_unchanged:
            return
        self._noted_limits = limits
        readings = tuple(
            CeilingReading(
                name=each.name,
                unit=each.unit,
                used=each.used,
                limit=each.limit,
                resetsAt=each.resets_at,
            )
            for each in ceilings
        )
        self._context.emit(CeilingsNoted(ceilings=readings), "spend")
