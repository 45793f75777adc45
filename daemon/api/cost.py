"""Showing the spend, raising a ceiling for a day, and letting held calls go on."""

import asyncio
from datetime import UTC, datetime
from typing import Any

from pydantic import Field

from daemon.api.routing import Request, Route
from daemon.api.switches import Ok
from daemon.base.clock import iso
from daemon.base.errors import Refusal
from daemon.base.wire import Model
from daemon.budget import ceilings
from daemon.budget.ledger import TOKENS
from daemon.budget.model import COUNTS
from daemon.events.model import Event
from daemon.notices.model import ChatCommand, Notice, Press
from daemon.runtime.wiring import Core

_SUMS = ", ".join(f"coalesce(sum({count}), 0) AS {count}" for count in COUNTS)
_SUMS += (
    f", total(usd) AS usd, coalesce(sum({TOKENS}), 0) AS tokens, total(guessed) > 0 AS fallback"
)


class Line(Model):
    name: str
    usd: float
    tokens: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    fallback: bool = Field(description="It includes a model that has no known price")


class CeilingView(Model):
    name: str
    agent: str
    unit: str
    used: float
    limit: float
    reached: bool
    resets_at: str | None


class QuotaView(Model):
    agent: str
    window: str
    percent: float
    resets_at: str


class Cost(Model):
    today: Line
    week: Line
    by_day: list[Line]
    by_project: list[Line]
    by_agent: list[Line]
    by_model: list[Line]
    by_run: list[Line]
    ceilings: list[CeilingView]
    quotas: list[QuotaView]
    unseen_hosts: list[str] = Field(description="Other machines that have reported no usage")
    estimated: bool = Field(True, description="Dollars are list prices, not a bill")
    prices: str
    prices_date: str
    prices_origin: str = Field(description="What happened on that day: installed or fetched")
    summary: list[str]


class Raise(Model):
    name: str
    limit: float = Field(ge=0)


class CostApi:
    def __init__(self, core: Core) -> None:
        self._core = core
        add = core.server.add
        add(Route("GET", "/cost", self._get, "owner", "Spend and ceilings", None, Cost, ("days",)))
        add(Route("POST", "/cost/raise", self._raise, "owner", "Raise a ceiling today", Raise, Ok))
        add(Route("POST", "/cost/reprice", self._reprice, "owner", "Apply new prices", None, Ok))
        core.chat.add_command("budget", "cost", "What has been spent", self._command)
        core.chat.add_action("budget", "raise", self._tap_raise)
        core.status.add("budget", self._section, self._lines)
        core.events.subscribe(self._on_event)

    def _on_event(self, event: Event) -> None:
        if event.event in ("desk.back", "budget.raised", "config.reloaded"):
            self._core.budget.changed.ring()

    async def release_holds(self) -> None:
        """A call that a ceiling held goes on once that is raised or reset, or the owner is back."""
        core = self._core
        while True:
            reached = [ceiling for ceiling in core.budget.ceilings() if ceiling.reached]
            for approval in core.approvals.held_by("budget"):
                if not (core.desk.away and core.budget.reached(approval.subject.agent)):
                    core.approvals.cancel(approval.id, "budget", "the ceiling no longer holds it")
            await core.budget.changed.wait(min((c.resets_at or 0 for c in reached), default=None))

    def _section(self) -> dict[str, Any]:
        spent = self._core.budget.spent_since(self._core.budget.today().start)
        views = [view.model_dump(by_alias=True) for view in self._ceilings()]
        return {"todayUsd": spent.usd, "todayTokens": spent.tokens, "ceilings": views}

    def _lines(self) -> list[str]:
        return [
            ceiling.message if ceiling.reached else f"{ceiling.name}: {ceiling.amounts}"
            for ceiling in self._core.budget.ceilings()
        ]

    def _ceilings(self) -> list[CeilingView]:
        return [
            CeilingView.model_validate(
                vars(c) | {"reached": c.reached, "resets_at": c.resets_at and iso(c.resets_at)}
            )
            for c in self._core.budget.ceilings()
        ]

    async def _get(self, request: Request) -> Cost:
        return await self._cost(max(1, int(request.number("days", 7, 366))))

    async def _command(self, _: ChatCommand) -> Notice:
        return Notice(title="Cost", text="\n".join((await self._cost(7)).summary))

    async def _total(self, name: str, start: float, end: float) -> Line:
        sql = f"SELECT ? AS name, {_SUMS} FROM ledger WHERE at >= ? AND at < ?"
        return Line.model_validate(dict((await self._core.store.read(sql, (name, start, end)))[0]))

    async def _by(self, column: str, start: float) -> list[Line]:
        rows = await self._core.store.read(
            f"SELECT {column} AS name, {_SUMS} FROM ledger WHERE at >= ? "
            f"GROUP BY +{column} ORDER BY usd DESC LIMIT 200",
            (start,),
        )
        return [Line.model_validate(dict(row)) for row in rows if row["name"] or column != "run"]

    async def _cost(self, days: int) -> Cost:
        core, settings = self._core, self._core.live.core
        periods = [core.budget.today()]
        while len(periods) < days:
            periods.append(
                ceilings.day_of(periods[-1].start - 1, settings.budget.day_starts, settings.zone)
            )
        by_day = [
            await self._total(
                f"{datetime.fromtimestamp(day.start, settings.zone):%Y-%m-%d}", day.start, day.end
            )
            for day in periods
        ]
        start, week = periods[-1].start, core.budget.this_week()
        prices, origin, arrived = await asyncio.to_thread(core.budget.lists.describe)
        hosts = {who.host for who in core.conversations.seen_since(start)} - {""}
        cost = Cost(
            today=by_day[0],
            week=await self._total("week", week.start, week.end),
            by_day=by_day,
            by_project=await self._by("project", start),
            by_agent=await self._by("agent", start),
            by_model=await self._by("model", start),
            by_run=await self._by("run", start),
            ceilings=self._ceilings(),
            quotas=[
                QuotaView(
                    agent=agent, window=q.window, percent=q.percent, resets_at=iso(q.resets_at)
                )
                for agent, q in core.budget.quotas()
            ],
            unseen_hosts=sorted(host for host in hosts if not core.transcripts.has_reported(host)),
            estimated=True,
            prices=prices,
            prices_date=f"{datetime.fromtimestamp(arrived, UTC):%Y-%m-%d}",
            prices_origin=origin,
            summary=[],
        )
        cost.summary = self._summary(cost, days)
        return cost

    def _summary(self, cost: Cost, days: int) -> list[str]:
        zone = self._core.live.core.zone
        lines = [f"Today: {_amount(cost.today)}", f"This week: {_amount(cost.week)}"]
        lines += self._lines() or ["No ceiling is set."]
        lines += [
            f"{agent} {quota.window.replace('_', '-')} quota: {quota.percent:.0f}%, "
            f"resets {ceilings.when(quota.resets_at, zone)}"
            for agent, quota in self._core.budget.quotas()
        ]
        for heading in ("day", "project", "agent", "model", "run"):
            if spent := [
                line for line in getattr(cost, f"by_{heading}") if line.tokens or line.usd
            ]:
                lines += ["", f"By {heading}, last {days} days:"]
                shown = spent if heading == "day" else spent[:10]
                lines += [f"  {line.name or 'no project'}: {_amount(line)}" for line in shown]
        source = f"{cost.prices}, {cost.prices_origin} {cost.prices_date}"
        lines += ["", f"Estimates at list prices: {source}."]
        if any(line.fallback for line in cost.by_model):
            lines.append("* includes a model with no known price, charged a cautious fallback.")
        if cost.unseen_hosts:
            lines.append(
                f"No usage has come from {', '.join(cost.unseen_hosts)}. If agents work there, "
                "upgrade nightdesk on that machine and run `nightdesk attach`."
            )
        return lines

    async def _raise(self, request: Request) -> Ok:
        body = await request.body(Raise)
        self._core.budget.raise_today(body.name, body.limit, request.principal.by)
        return Ok()

    async def _reprice(self, _: Request) -> Ok:
        await self._core.budget.use_new_prices()
        return Ok()

    def _tap_raise(self, press: Press) -> str:
        name, limit, day = press.id.split(":")
        if float(day) != self._core.budget.today().start:
            raise Refusal("That offer was for another day.")
        self._core.budget.raise_today(name, float(limit), press.by)
        return "Raised for today."


def _amount(line: Line) -> str:
    return f"${line.usd:,.2f}{'*' * line.fallback} · {line.tokens:,} tokens"
