"""Which ceilings apply, given the settings, the spend and the time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, time, timedelta, tzinfo

from daemon.budget.model import Ceiling, Quota, Spend, Urgency
from daemon.config.model import BudgetSettings

WARN_AT = 0.8
SHED_AT: dict[Urgency, float] = {"low": 75.0, "normal": 92.0}  # percent of a quota window


@dataclass(frozen=True)
class Period:
    start: float
    end: float


def day_of(now: float, starts: time, zone: tzinfo) -> Period:
    start = datetime.combine(datetime.fromtimestamp(now, zone).date(), starts, zone)
    if start.timestamp() > now:
        start -= timedelta(days=1)
    return Period(start.timestamp(), (start + timedelta(days=1)).timestamp())


def week_of(now: float, starts: time, zone: tzinfo) -> Period:
    """From Monday, at the hour at which a day starts."""
    day = datetime.fromtimestamp(day_of(now, starts, zone).start, zone).date()
    monday = datetime.combine(day - timedelta(days=day.weekday()), starts, zone)
    return Period(monday.timestamp(), (monday + timedelta(days=7)).timestamp())


def when(moment: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(moment, zone).strftime("%a %H:%M %Z")


def spend_ceilings(
    scope: str,
    spent: Spend,
    settings: BudgetSettings,
    raised: Mapping[str, float],
    end: float | None,
    zone: tzinfo,
) -> Iterator[Ceiling]:
    """The ceilings that are set for one scope: daily, weekly, run or turn."""
    for unit, used in (("usd", spent.usd), ("tokens", spent.tokens)):
        name = f"{scope}_{unit}"
        if (limit := getattr(settings, name)) is not None:
            yield Ceiling(
                name=name,
                unit="usd" if unit == "usd" else "tokens",
                used=used,
                limit=max(limit, raised.get(name, 0)),
                resets_at=end,
                resets=when(end, zone) if end else "",
            )


def share(name: str, agent: str, quota: Quota, limit: float, zone: tzinfo) -> Ceiling:
    return Ceiling(
        name=name,
        unit="percent",
        used=quota.percent,
        limit=limit,
        resets_at=quota.resets_at,
        resets=when(quota.resets_at, zone),
        agent=agent,
    )


def own_work_shares(
    agent: str,
    quota: Quota,
    settings: BudgetSettings,
    urgency: Urgency,
    morning: float,
    zone: tzinfo,
) -> Iterator[Ceiling]:
    """The shares of a quota window at which the daemon's own work steps back."""
    # A window that resets before the morning is full again by then, and needs no reserve.
    if settings.reserve_percent and quota.resets_at > morning:
        yield share("reserve_percent", agent, quota, 100 - settings.reserve_percent, zone)
    if urgency in SHED_AT:
        yield share(f"on {urgency}-priority jobs", agent, quota, SHED_AT[urgency], zone)


def raised_limit(ceiling: Ceiling) -> float:
    """What the card's button offers: half as much again, or ten points more of a quota."""
    if ceiling.unit == "percent":
        return min(100.0, max(ceiling.used, ceiling.limit) + 10)
    return max(ceiling.used, ceiling.limit) + ceiling.limit / 2
