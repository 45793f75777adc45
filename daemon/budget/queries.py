"""Sums the ledger for plug-ins. A reply counts at the time it was made, not when it was read."""

from dataclasses import dataclass

from daemon.store.database import Store

_RUNNING_TOTALS = """
SELECT max(at) AS at, total(total(usd)) OVER so_far AS usd,
    sum(sum(input + output + cache_read + cache_write)) OVER so_far AS tokens
FROM ledger WHERE at >= :start AND at < :end
GROUP BY CAST((at - :start) / :step AS INT) WINDOW so_far AS (ORDER BY max(at))
"""


@dataclass(frozen=True, kw_only=True)
class Cost:
    usd: float
    estimated: bool  # a model in it has no known price


@dataclass(frozen=True, kw_only=True)
class RunningTotal:
    at: float
    usd: float
    tokens: int


class SpendQueries:
    """`context.queries.spend`."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def cost(self, *, since: float, agent: str | None = None) -> Cost:
        """Of one agent, or of all."""
        sql = "SELECT total(usd), max(guessed) FROM ledger WHERE at >= :since"
        if agent is not None:
            # The plus keeps SQLite on the index by time, away from all that the agent ever spent.
            sql += " AND +agent = :agent"
        ((usd, guessed),) = await self._store.read(sql, {"since": since, "agent": agent})
        return Cost(usd=usd, estimated=bool(guessed))

    async def running_totals(self, start: float, end: float, *, steps: int) -> list[RunningTotal]:
        """The total since `start`, for each of `steps` equal stretches in which it rose."""
        values = {"start": start, "end": end, "step": (end - start) / steps}
        return [RunningTotal(**row) for row in await self._store.read(_RUNNING_TOTALS, values)]
