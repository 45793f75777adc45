"""The ledger added up for the owner: by day, and by project, agent, model or run."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from daemon.budget import ceilings
from daemon.budget.ceilings import Period
from daemon.budget.ledger import TOKENS
from daemon.budget.model import COUNTS
from daemon.budget.service import Budget
from daemon.config.model import Live
from daemon.store.database import Row, Store

MOST_GROUPS = 200

_SUMS = ", ".join(
    [
        *(f"coalesce(sum({count}), 0) AS {count}" for count in COUNTS),
        "total(usd) AS usd",
        f"coalesce(sum({TOKENS}), 0) AS tokens",
        "total(guessed) > 0 AS fallback",
    ]
)


@dataclass(frozen=True, kw_only=True)
class Subtotal:
    name: str
    usd: float
    tokens: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    fallback: bool  # it includes a model that has no known price

    @classmethod
    def from_row(cls, row: Row) -> "Subtotal":
        values: dict[str, Any] = {**row, "fallback": bool(row["fallback"])}
        return cls(**values)


@dataclass(frozen=True, kw_only=True)
class Summary:
    start: float  # of the earliest day
    week: Subtotal
    by_day: list[Subtotal]  # today first
    # These cover the same days, the dearest first.
    by_project: list[Subtotal]
    by_agent: list[Subtotal]
    by_model: list[Subtotal]
    by_run: list[Subtotal]


class Summaries:
    """Its queries may scan many rows, so they run off the event loop."""

    def __init__(self, store: Store, budget: Budget, live: Live) -> None:
        self._store = store
        self._budget = budget
        self._live = live

    async def of_last(self, days: int) -> Summary:
        periods = self._last_days(days)
        start = periods[-1].start
        return Summary(
            start=start,
            by_day=[await self._total(self._date_of(day), day) for day in periods],
            week=await self._total("week", self._budget.this_week()),
            by_project=await self._by("project", start),
            by_agent=await self._by("agent", start),
            by_model=await self._by("model", start),
            by_run=[run for run in await self._by("run", start) if run.name],
        )

    def _last_days(self, count: int) -> list[Period]:
        settings = self._live.core
        days = [self._budget.today()]
        while len(days) < count:
            just_before = days[-1].start - 1
            days.append(ceilings.day_of(just_before, settings.budget.day_starts, settings.zone))
        return days

    def _date_of(self, day: Period) -> str:
        return f"{datetime.fromtimestamp(day.start, self._live.core.zone):%Y-%m-%d}"

    async def _total(self, name: str, period: Period) -> Subtotal:
        sql = f"SELECT ? AS name, {_SUMS} FROM ledger WHERE at >= ? AND at < ?"
        (row,) = await self._store.read(sql, (name, period.start, period.end))
        return Subtotal.from_row(row)

    async def _by(
        self, column: Literal["project", "agent", "model", "run"], start: float
    ) -> list[Subtotal]:
        # The plus makes SQLite pick the rows by their time, not walk an index of the column.
        rows = await self._store.read(
            f"SELECT {column} AS name, {_SUMS} FROM ledger WHERE at >= ? "
            f"GROUP BY +{column} ORDER BY usd DESC LIMIT {MOST_GROUPS}",
            (start,),
        )
        return [Subtotal.from_row(row) for row in rows]
