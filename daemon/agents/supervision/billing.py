"""The cap on supervised turns that are billed by the token."""

import contextlib

from daemon.agents.runner import Billing
from daemon.agents.supervision.model import SupervisingContext
from daemon.budget.model import Ceiling
from daemon.notices.model import Notice

METERED_USD = 20.0


def metered_limit(context: SupervisingContext) -> float:
    """The plug-in's own `metered_usd`, or else the one under `[loop]`, or else METERED_USD.

    The manual makes `[loop] metered_usd` the default for every turn that the daemon starts, also
    while the loop is off. Its table is not checked then, so it may hold anything.
    """
    if own := context.settings.metered_usd:
        return own
    with contextlib.suppress(KeyError, TypeError, ValueError):
        shared = float(context.table("loop")["metered_usd"])
        if shared > 0:
            return shared
    return METERED_USD


def metered_cap(context: SupervisingContext, run: str, billing: str) -> Ceiling | None:
    """The cap, if the run has reached it. Unless its runner says "subscription", a run is metered.

    It stands in for a ceiling in dollars, so one that the owner has set takes its place.
    """
    budget = context.config.budget
    in_dollars = (budget.run_usd, budget.daily_usd, budget.weekly_usd)
    if billing == "subscription" or any(ceiling is not None for ceiling in in_dollars):
        return None
    used = context.budget.spent_by_run(run).usd
    cap = Ceiling(name="metered_usd", unit="usd", used=used, limit=metered_limit(context))
    return cap if cap.reached else None


def last_billing(context: SupervisingContext, agent: str) -> str:
    """How the agent's latest turn was billed."""
    return context.store.get(f"billing:{agent}") or "unknown"


def note_billing(context: SupervisingContext, agent: str, billing: Billing) -> None:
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
                    f"or else a cap of ${metered_limit(context):,.2f} on each run.",
                    priority="important",
                )
                context.notify(notice)
    context.budget.changed.ring()
