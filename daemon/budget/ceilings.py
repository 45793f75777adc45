"""Which ceilings apply, given the settings, the spend and the time."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta, tzinfo

from daemon.base.plain import when
from daemon.budget.model import Ceiling, Quota, Spend, Urgency
from daemon.config.model import BudgetSettings

WARN_AT = 0.8  # of a ceiling
# A job of this urgency is not started once so many percent of a quota window are used.
SHED_AT: dict[Urgency, float] = {"low": 75.0, "normal": 92.0}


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


def spend_ceilings(scope: str, spent: Spend, settings: BudgetSettings) -> Iterator[Ceiling]:
    """The ceilings that are set for one scope: daily, weekly, run or turn."""
    if (usd := getattr(settings, f"{scope}_usd")) is not None:
        yield Ceiling(name=f"{scope}_usd", unit="usd", used=spent.usd, limit=usd)
    if (tokens := getattr(settings, f"{scope}_tokens")) is not None:
        yield Ceiling(name=f"{scope}_tokens", unit="tokens", used=spent.tokens, limit=tokens)


def run_ceilings(
    spent: Spend, settings: BudgetSettings, max_usd: float | None
) -> Iterator[Ceiling]:
    yield from spend_ceilings("run", spent, settings)
    if max_usd is not None:
        yield Ceiling(name="maxUsd", unit="usd", used=spent.usd, limit=max_usd)


def period_ceilings(
    scope: str,
    spent: Spend,
    settings: BudgetSettings,
    *,
    raised: Mapping[str, float],
    end: float,
    zone: tzinfo,
) -> Iterator[Ceiling]:
    """Those of a day or a week, which reset at its end and which the owner may have raised."""
    for ceiling in spend_ceilings(scope, spent, settings):
        limit = max(ceiling.limit, raised.get(ceiling.name, 0))
        yield replace(ceiling, limit=limit, resets_at=end, resets=when(end, zone))


def quota_ceiling(name: str, agent: str, quota: Quota, *, limit: float, zone: tzinfo) -> Ceiling:
    return Ceiling(
        name=name,
        unit="percent",
        used=quota.percent,
        limit=limit,
        resets_at=quota.resets_at,
        resets=when(quota.resets_at, zone),
        agent=agent,
    )


def own_work_ceilings(
    agent: str,
    quota: Quota,
    settings: BudgetSettings,
    *,
    urgency: Urgency,
    morning: float,
    zone: tzinfo,
) -> Iterator[Ceiling]:
    """The shares of a quota window at which the daemon's own work steps back."""
    # A window that resets before the morning is full again by then, and needs no reserve.
    if settings.reserve_percent and quota.resets_at > morning:
        limit = 100 - settings.reserve_percent
        yield quota_ceiling("reserve_percent", agent, quota, limit=limit, zone=zone)
    if urgency in SHED_AT:
        name = f"on {urgency}-priority jobs"
        yield quota_ceiling(name, agent, quota, limit=SHED_AT[urgency], zone=zone)


def raised_limit(ceiling: Ceiling) -> float:
    """What the card's button offers: half as much again, or ten points more of a quota.

    It is rounded down to two digits, as a person would name it, if that still leaves room.
    """
    if ceiling.unit == "percent":
        return min(100, math.floor(max(ceiling.used, ceiling.limit) + 10))
    exact = round(max(ceiling.used, ceiling.limit) + ceiling.limit / 2, 2)
    step = 10.0 ** (len(str(int(exact))) - 2)
    rounded = round(math.floor(round(exact / step, 6)) * step, 2)
    return rounded if rounded > ceiling.used + ceiling.limit / 4 else exact
