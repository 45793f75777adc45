"""Spend over the budget's day or week, as running totals."""

from pydantic import Field

from daemon.plugin import Context, Invalid, Model, Request, Route

STEPS = 288


class Point(Model):
    at: float
    usd: float
    tokens: int


class Curve(Model):
    """Times are Unix seconds."""

    start: float
    end: float
    now: float
    points: list[Point] = Field(description="The total so far, wherever it rose")


def register(context: Context) -> None:
    periods = {"daily": context.budget.today, "weekly": context.budget.this_week}

    async def spend(request: Request) -> Curve:
        if (scope := request.raw.query.get("scope", "daily")) not in periods:
            raise Invalid("scope must be daily or weekly")
        period = periods[scope]()
        rows = await context.store.read(
            "SELECT max(at) AS at, total(total(usd)) OVER so_far AS usd, "
            "sum(sum(input + output + cache_read + cache_write)) OVER so_far AS tokens "
            "FROM ledger WHERE at >= :start AND at < :end "
            "GROUP BY CAST((at - :start) / :step AS INT) WINDOW so_far AS (ORDER BY max(at))",
            {"start": period.start, "end": period.end, "step": (period.end - period.start) / STEPS},
        )
        points = [Point.model_validate(dict(row)) for row in rows]
        return Curve(start=period.start, end=period.end, now=context.now(), points=points)

    context.route(
        Route("GET", "/web/spend", spend, "owner", "Spend over time", None, Curve, ("scope",))
    )
