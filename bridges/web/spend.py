"""Spend over the budget's day or week, as running totals."""

from pydantic import Field

from daemon.base import plain
from daemon.plugin import Context, Invalid, Model, Request, Route

STEPS = 288  # five minutes each, in a day


class SpendPoint(Model):
    at: float
    usd: float
    tokens: int


class Curve(Model):
    """Times are Unix seconds."""

    start: float
    end: float
    now: float
    points: list[SpendPoint] = Field(description="The total so far, wherever it rose")
    days: int = Field(description="Of the period so far, today included, as `GET /cost` takes them")
    ceilings: dict[str, str] = Field(description="The name of each, in words")


def register(context: Context) -> None:
    periods = {"daily": context.budget.today, "weekly": context.budget.this_week}

    async def spend(request: Request) -> Curve:
        if (scope := request.raw.query.get("scope", "daily")) not in periods:
            raise Invalid("scope must be daily or weekly")
        period = periods[scope]()
        totals = await context.queries.spend.running_totals(period.start, period.end, steps=STEPS)
        points = [SpendPoint(at=total.at, usd=total.usd, tokens=total.tokens) for total in totals]
        return Curve(
            start=period.start,
            end=period.end,
            now=context.now(),
            points=points,
            days=round((context.budget.today().end - period.start) / 86400),
            ceilings={one.name: plain.ceiling(one.name) for one in context.budget.ceilings()},
        )

    context.route(
        Route("GET", "/web/spend", spend, summary="Spend over time", reply=Curve, query=("scope",))
    )
