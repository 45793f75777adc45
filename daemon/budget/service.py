"""Holds the ceilings: answers whether work may go on, and warns the owner once."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

from daemon.base import plain
from daemon.base.clock import Bell, Clock
from daemon.base.errors import Refusal
from daemon.budget import ceilings
from daemon.budget.ceilings import Period
from daemon.budget.ledger import Ledger
from daemon.budget.model import Ceiling, Quota, Spend, Total, Urgency, Usage
from daemon.budget.price_list import PriceLists
from daemon.config.model import Live
from daemon.conversations.model import Conversation
from daemon.events.kinds import BudgetRaised, BudgetReached, BudgetWarned, QuotaRead
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.notices.model import Button, Notice
from daemon.store.database import Store


class Budget:
    """What the rest of the daemon knows of money: usage goes in, and ceilings come out.

    It stops nothing itself. The gate asks `reached` about a person's conversation, the daemon's
    own work asks `check`, and whoever waits for room listens to `changed`.
    """

    def __init__(
        self,
        store: Store,
        events: Events,
        notices: Notices,
        lists: PriceLists,
        live: Live,
        clock: Clock,
    ) -> None:
        self._store = store
        self._events = events
        self._notices = notices
        self._live = live
        self._clock = clock
        self.lists = lists
        self._ledger = Ledger(store, events, notices, lists, live, clock)
        self.origins: dict[str, str] = {}  # by run: the project that its worktree belongs to
        self.changed = Bell(clock)  # rings when spend, quota or a ceiling has moved

    async def record(self, conversation: Conversation, usages: Iterable[Usage]) -> None:
        await self._ledger.record(conversation, usages, self._project(conversation))
        self.review()

    async def settle_conversation(
        self, conversation: Conversation, totals: Sequence[Total]
    ) -> None:
        """Take the agent's running totals, once the replies that they cover are recorded."""
        await self._ledger.settle_conversation(conversation, totals, self._project(conversation))
        self.review()

    async def settle_replies(
        self, conversation: Conversation, total: Total, keys: Iterable[str]
    ) -> None:
        """Take the agent's total for one turn, once its replies are recorded under `keys`."""
        await self._ledger.settle_replies(conversation, total, keys, self._project(conversation))
        self.review()

    async def use_new_prices(self) -> None:
        """What was charged the fallback would otherwise weigh on this week's ceilings."""
        await self._ledger.price_guesses_again(self.this_week().start)
        self.review()

    def _project(self, conversation: Conversation) -> str:
        return self.origins.get(conversation.run) or conversation.project

    def record_quota(self, agent: str, quota: Quota) -> None:
        readings = self._store.get("quota") or {}
        old = readings.setdefault(agent, {}).get(quota.window)
        # Transcripts are read in no fixed order; within one window the share only grows.
        if old and (quota.resets_at, quota.percent) <= (old["resets_at"], old["percent"]):
            return
        readings[agent][quota.window] = asdict(quota)
        with self._store.transaction():
            self._store.put("quota", readings)
            read = QuotaRead(window=quota.window, percent=quota.percent, resets_at=quota.resets_at)
            self._events.emit("budget", read, agent)
        self.review()

    def quotas(self) -> list[tuple[str, Quota]]:
        """By agent, the latest reading of each window that has not reset since."""
        return [
            (agent, Quota(**reading))
            for agent, windows in (self._store.get("quota") or {}).items()
            for reading in windows.values()
            if reading["resets_at"] > self._clock()
        ]

    def today(self) -> Period:
        core = self._live.core
        return ceilings.day_of(self._clock(), core.budget.day_starts, core.zone)

    def this_week(self) -> Period:
        core = self._live.core
        return ceilings.week_of(self._clock(), core.budget.day_starts, core.zone)

    def spent_since(self, start: float) -> Spend:
        return self._ledger.since(start)

    def spent_by_run(self, run: str) -> Spend:
        return self._ledger.of_run(run)

    def ceilings(self) -> list[Ceiling]:
        """The daily, weekly and quota ceilings that are set, each with what is used of it."""
        settings = self._live.core.budget
        zone = self._live.core.zone
        raised = self._raised()
        found: list[Ceiling] = []
        for scope, period in (("daily", self.today()), ("weekly", self.this_week())):
            spent = self._ledger.since(period.start)
            found += ceilings.period_ceilings(
                scope, spent, settings, raised=raised, end=period.end, zone=zone
            )
        for agent, quota in self.quotas():
            name = f"{quota.window}_percent"
            if (limit := getattr(settings, name)) is not None:
                limit = max(limit, raised.get(name, 0))
                found.append(ceilings.quota_ceiling(name, agent, quota, limit=limit, zone=zone))
        return found

    def reached(self, agent: str) -> Ceiling | None:
        """A ceiling that binds every conversation of this agent, whoever started it."""
        return next((c for c in self.ceilings() if c.reached and c.agent in ("", agent)), None)

    def check(
        self,
        agent: str,
        *,
        run: str = "",
        max_usd: float | None = None,
        turn_began_at: Spend | None = None,
        urgency: Urgency = "high",
    ) -> Ceiling | None:
        """What stops the daemon's own work now, if anything.

        All runs read the one ledger, so what one has spent is gone for the others at once.
        `turn_began_at` is what `spent_by_run` gave when the current turn began.
        """
        settings = self._live.core.budget
        zone = self._live.core.zone
        found = [ceiling for ceiling in self.ceilings() if ceiling.agent in ("", agent)]
        for owner, quota in self.quotas():
            if owner == agent:
                found += ceilings.own_work_ceilings(
                    agent, quota, settings, urgency=urgency, morning=self.today().end, zone=zone
                )
        spent = self._ledger.of_run(run)
        found += ceilings.run_ceilings(spent, settings, max_usd)
        if turn_began_at is not None:
            found += ceilings.spend_ceilings("turn", spent - turn_began_at, settings)
        return next((ceiling for ceiling in found if ceiling.reached), None)

    def check_run(self, run: str, max_usd: float | None) -> Ceiling | None:
        """As `check`, but only for the ceilings on this run alone, which never reset."""
        found = ceilings.run_ceilings(self._ledger.of_run(run), self._live.core.budget, max_usd)
        return next((ceiling for ceiling in found if ceiling.reached), None)

    def raise_today(self, name: str, limit: float, by: str) -> None:
        ceiling = next((each for each in self.ceilings() if each.name == name), None)
        if ceiling is None:
            raise Refusal(f"{name} is not a daily, weekly or quota ceiling that is set")
        with self._store.transaction(durable=True):
            limits = self._raised() | {name: limit}
            self._store.put("raised", {"day": self.today().start, "limits": limits})
            self._events.emit("budget", BudgetRaised(limit=limit, by=by), name)
            title = (
                f"The {plain.ceiling(name)} is {ceiling.in_unit(limit)} until the day ends, "
                f"raised {plain.how(by)}"
            )
            self._notices.post("budget", Notice(title=title, priority="reply"))
            self._store.after_commit(self.review)

    def _raised(self) -> dict[str, float]:
        raised = self._store.get("raised")
        return raised["limits"] if raised and raised["day"] == self.today().start else {}

    def review(self) -> None:
        """Warn of each ceiling that is near or reached, and wake those who wait for a change."""
        for ceiling in self.ceilings():
            if ceiling.used and ceiling.used >= ceiling.limit * ceilings.WARN_AT:
                self._warn(ceiling)
        self.changed.ring()

    def _warn(self, ceiling: Ceiling) -> None:
        level = "reached" if ceiling.reached else "warned"
        # A quota's reset time wavers by seconds from one reading to the next.
        period = round((ceiling.resets_at or 0) / 3600)
        key = f"budget:{level}:{ceiling.name}:{ceiling.agent}:{period}:{ceiling.limit}"
        if self._notices.find(key):
            return
        kind = BudgetReached if ceiling.reached else BudgetWarned
        event = kind(used=ceiling.used, limit=ceiling.limit, resets_at=ceiling.resets_at)
        with self._store.transaction():
            self._events.emit("budget", event, ceiling.name)
            self._notices.post("budget", self._warning(ceiling, key))

    def _warning(self, ceiling: Ceiling, key: str) -> Notice:
        buttons = []
        if ceiling.reached:
            title = plain.sentence(ceiling.message)
            text = "nightdesk starts no turns, and holds your own conversations while you are away."
            if (limit := ceilings.raised_limit(ceiling)) > ceiling.used:
                ref = f"{ceiling.name}:{limit}:{self.today().start}"
                buttons.append(Button(f"Raise to {ceiling.in_unit(limit)} for today", "raise", ref))
        else:
            title = f"{ceiling.title} is past 80%: {ceiling.amounts}"
            text = f"It resets {ceiling.resets}."
        return Notice(
            key=key, title=title, text=text, priority="important", buttons=(tuple(buttons),)
        )
