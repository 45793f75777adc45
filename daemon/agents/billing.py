"""The cap on turns that are billed by the token, for every plug-in that starts turns."""

from typing import Any

from daemon.agents.context import KitContext
from daemon.agents.runner import Billing
from daemon.budget.model import Ceiling
from daemon.notices.model import Notice

METERED_USD = 20.0


def metered_cap(context: KitContext[Any], run: str, billing: str, limit: float) -> Ceiling | None:
    """The cap, if the run has reached it. Unless its runner says "subscription", a run is metered.

    It stands in for a ceiling in dollars, so one that the owner has set takes its place.
    """
    budget = context.config.budget
    if billing == "subscription" or {budget.run_usd, budget.daily_usd, budget.weekly_usd} != {None}:
        return None
    used = context.budget.spent_by_run(run).usd
    cap = Ceiling(name="metered_usd", unit="usd", used=used, limit=limit)
    return cap if cap.reached else None


def note_billing(context: KitContext[Any], agent: str, billing: Billing) -> None:
    """Tell the owner when an agent's runs leave their subscription, and have the caps looked at."""
    key = f"billing:{agent}"
    earlier = context.store.get(key)
    if billing not in ("unknown", earlier):
        with context.store.transaction():
            context.store.put(key, billing)
            if earlier == "subscription":
                notice = Notice(
                    title=f"Runs of {agent} are now billed by the token",
                    text="The last one used your subscription. If you did not mean this, look at "
                    "its login, its settings and its extra usage. Your ceilings in dollars hold, "
                    "or else metered_usd.",
                    priority="important",
                )
                context.notify(notice)
    context.budget.changed.ring()
