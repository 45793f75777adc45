"""The events that only this sentinel reads."""

from typing import TypedDict

from daemon.plugin import EventData


class CeilingReading(TypedDict):
    name: str
    unit: str  # usd or tokens
    used: float
    limit: float
    resetsAt: float | None


class CeilingsNoted(EventData, event="burn.ceilings"):
    """The budget's ceilings as they stand, so that a replay can forecast without the ledger."""

    ceilings: tuple[CeilingReading, ...] = ()
