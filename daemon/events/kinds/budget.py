"""What is spent, and the ceilings on it."""

from daemon.events.data import EventData


class UsageRecorded(EventData, event="usage.recorded"):
    """Replies of a model entered the ledger. The subject is the conversation's id."""

    agent: str = ""
    label: str = ""
    project: str = ""
    run: str = ""
    model: str = ""
    usd: float = 0
    tokens: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    first: float | None = None  # when the earliest of these replies came
    last: float | None = None


class UsageLowered(EventData, event="usage.lowered"):
    """Recorded dollars were corrected downward, by `usd`. The subject is the conversation's id."""

    agent: str = ""
    usd: float = 0


class QuotaRead(EventData, event="quota.read"):
    """An agent said how much of its subscription is used. The subject is the agent."""

    window: str = ""
    percent: float = 0
    resets_at: float | None = None


class CeilingEvent(EventData):
    """How far a ceiling is used. The subject is its name."""

    used: float = 0
    limit: float = 0
    resets_at: float | None = None


class BudgetWarned(CeilingEvent, event="budget.warned"):
    """A ceiling is nearly reached."""


class BudgetReached(CeilingEvent, event="budget.reached"):
    """A ceiling is reached."""


class BudgetRaised(EventData, event="budget.raised"):
    """The owner raised a ceiling for today. The subject is its name."""

    limit: float = 0
    by: str = ""
