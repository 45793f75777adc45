"""Showing the spend, and raising a ceiling for a day."""

import asyncio
import re
from collections.abc import Awaitable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import Field

from daemon.api.routing import Request, Route
from daemon.api.sections import Status
from daemon.api.topic import Ok, Topic
from daemon.base import plain
from daemon.base.clock import iso
from daemon.base.wire import Model
from daemon.budget.ceilings import day_of
from daemon.budget.service import Budget
from daemon.budget.summary import Subtotal, Summaries
from daemon.budget.transcripts import Transcripts
from daemon.config.model import Live
from daemon.conversations.registry import Conversations
from daemon.gate.controls import Controls
from daemon.notices.chat import Chat
from daemon.notices.model import ChatCommand, Notice, Press

USUAL_DAYS = 7
MOST_LISTED = 10  # of the projects, agents, models and runs in the text

_RAISE = re.compile(r"raise\s+(?:([a-z_]+)\s+)?\$?(\d{1,12}(?:\.\d+)?)")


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


@dataclass(frozen=True, kw_only=True)
class CostTopic(Topic):
    budget: Budget
    summaries: Summaries
    controls: Controls
    conversations: Conversations
    transcripts: Transcripts
    live: Live

    def routes(self) -> list[Route]:
        return [
            Route(
                "GET",
                "/cost",
                self._get,
                access="owner",
                summary="Spend and ceilings",
                query=("days",),
                reply=Cost,
            ),
            Route(
                "POST",
                "/cost/raise",
                self._raise,
                access="owner",
                summary="Raise a ceiling today",
                body=Raise,
                reply=Ok,
            ),
            Route(
                "POST",
                "/cost/reprice",
                self._reprice,
                access="owner",
                summary="Apply new prices",
                reply=Ok,
            ),
        ]

    def add_to_chat(self, chat: Chat) -> None:
        chat.add_command("budget", "cost", "What has been spent", self._command)
        chat.add_action("budget", "raise", self._tap_raise)

    def add_to_status(self, status: Status) -> None:
        status.add("budget", self._section, self._ceiling_lines)

    async def _get(self, request: Request) -> Cost:
        days = int(request.number("days", USUAL_DAYS, 366))
        return await self._cost(max(1, days))

    async def _raise(self, request: Request) -> Ok:
        body = await request.body(Raise)
        self.budget.raise_today(body.name, body.limit, request.principal.by)
        return Ok()

    async def _reprice(self, _: Request) -> Ok:
        await self.budget.use_new_prices()
        return Ok()

    def _command(self, command: ChatCommand) -> str | Awaitable[Notice]:
        words = command.arguments.strip().lower()
        if not words.startswith("raise"):
            return self._spending()
        if not (typed := _RAISE.fullmatch(words)):
            return "Nothing was raised. For a daily ceiling of $30 today, send: /cost raise 30"
        # A chat may deliver a command a day after it was typed.
        day = day_of(command.sent, self.live.core.budget.day_starts, self.live.core.zone).start
        if day != self.budget.today().start:
            return "Nothing was raised: that was sent before this day began."
        self.controls.accept_raise(typed[1] or "daily_usd", float(typed[2]), day=day, by=command.by)
        return ""

    async def _spending(self) -> Notice:
        cost = await self._cost(USUAL_DAYS)
        return Notice(title="Cost", text="\n".join(cost.summary))

    def _tap_raise(self, press: Press) -> str:
        ceiling, limit, day = press.id.split(":")
        self.controls.accept_raise(ceiling, float(limit), day=float(day), by=press.by)
        return "Raised for today."

    def _section(self) -> dict[str, Any]:
        spent = self.budget.spent_since(self.budget.today().start)
        views = [view.model_dump(by_alias=True) for view in self._ceilings()]
        return {"todayUsd": spent.usd, "todayTokens": spent.tokens, "ceilings": views}

    async def _cost(self, days: int) -> Cost:
        spent = await self.summaries.of_last(days)
        prices, origin, arrived = await asyncio.to_thread(self.budget.lists.describe)
        cost = Cost(
            today=_line(spent.by_day[0]),
            week=_line(spent.week),
            by_day=[_line(day) for day in spent.by_day],
            by_project=[_line(project) for project in spent.by_project],
            by_agent=[_line(agent) for agent in spent.by_agent],
            by_model=[_line(model) for model in spent.by_model],
            by_run=[_line(run) for run in spent.by_run],
            ceilings=self._ceilings(),
            quotas=self._quotas(),
            unseen_hosts=self._unseen_hosts(spent.start),
            estimated=True,
            prices=prices,
            prices_date=f"{datetime.fromtimestamp(arrived, UTC):%Y-%m-%d}",
            prices_origin=origin,
            summary=[],
        )
        cost.summary = [
            f"Today: {_amount(cost.today)}",
            f"This week: {_amount(cost.week)}",
            *(self._ceiling_lines() or ["No ceiling is set."]),
            *self._quota_lines(),
            *_breakdown(cost, days),
            "",
            *_footnotes(cost),
        ]
        return cost

    def _ceilings(self) -> list[CeilingView]:
        return [
            CeilingView(
                name=ceiling.name,
                agent=ceiling.agent,
                unit=ceiling.unit,
                used=ceiling.used,
                limit=ceiling.limit,
                reached=ceiling.reached,
                resets_at=iso(ceiling.resets_at) if ceiling.resets_at else None,
            )
            for ceiling in self.budget.ceilings()
        ]

    def _ceiling_lines(self) -> list[str]:
        return [
            plain.sentence(ceiling.message)
            if ceiling.reached
            else f"{ceiling.title}: {ceiling.amounts}"
            for ceiling in self.budget.ceilings()
        ]

    def _quotas(self) -> list[QuotaView]:
        return [
            QuotaView(
                agent=agent,
                window=quota.window,
                percent=quota.percent,
                resets_at=iso(quota.resets_at),
            )
            for agent, quota in self.budget.quotas()
        ]

    def _quota_lines(self) -> list[str]:
        return [
            f"{agent} {quota.window.replace('_', '-')} quota: {quota.percent:.0f}%, "
            f"resets {plain.when(quota.resets_at, self.live.core.zone)}"
            for agent, quota in self.budget.quotas()
        ]

    def _unseen_hosts(self, since: float) -> list[str]:
        hosts = {who.host for who in self.conversations.seen_since(since) if who.host}
        return sorted(host for host in hosts if not self.transcripts.has_reported(host))


def _line(subtotal: Subtotal) -> Line:
    return Line(**vars(subtotal))


def _amount(line: Line) -> str:
    footnote = "*" if line.fallback else ""
    return f"${line.usd:,.2f}{footnote} · {line.tokens:,} tokens"


def _breakdown(cost: Cost, days: int) -> list[str]:
    groups = {
        "day": cost.by_day,
        "project": cost.by_project,
        "agent": cost.by_agent,
        "model": cost.by_model,
        "run": cost.by_run,
    }
    text = []
    for heading, lines in groups.items():
        if spent := [line for line in lines if line.tokens or line.usd]:
            shown = spent if heading == "day" else spent[:MOST_LISTED]
            text += ["", f"By {heading}, last {days} days:"]
            text += [f"  {line.name or 'no project'}: {_amount(line)}" for line in shown]
    return text


def _footnotes(cost: Cost) -> list[str]:
    notes = [f"Estimates at list prices: {cost.prices}, {cost.prices_origin} {cost.prices_date}."]
    if any(line.fallback for line in cost.by_model):
        notes.append("* includes a model with no known price, charged a cautious fallback.")
    if cost.unseen_hosts:
        notes.append(
            f"No usage has come from {', '.join(cost.unseen_hosts)}. If agents work there, "
            "upgrade nightdesk on that machine and run `nightdesk attach`."
        )
    return notes
