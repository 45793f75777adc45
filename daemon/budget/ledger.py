"""Every model reply, once."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace

from daemon.budget.model import Spend, Usage
from daemon.budget.prices import FALLBACK, price
from daemon.clock import Clock
from daemon.config.model import Live
from daemon.conversations.model import Conversation
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.store.database import Store

COUNTS = ("input", "output", "cache_read", "cache_write")
TOKENS = " + ".join(COUNTS)

_SUMS = f"SELECT total(usd), coalesce(sum({TOKENS}), 0) FROM ledger WHERE "


class Ledger:
    def __init__(
        self, store: Store, events: Events, notices: Notices, live: Live, clock: Clock
    ) -> None:
        self._store, self._events, self._notices = store, events, notices
        self._live, self._clock = live, clock
        self._totals: dict[float, Spend] = {}  # by the start of a period; read on every call
        self._turn = asyncio.Lock()

    def since(self, start: float) -> Spend:
        if start not in self._totals:
            if len(self._totals) > 8:
                self._totals.clear()
            self._totals[start] = Spend(*self._store.all(_SUMS + "at >= ?", (start,))[0])
        return self._totals[start]

    def of_run(self, run: str) -> Spend:
        return Spend(*self._store.all(_SUMS + "run != '' AND run = ?", (run,))[0])

    async def record(self, who: Conversation, usages: Iterable[Usage], project: str) -> None:
        async with self._turn:
            grown: dict[str, Usage] = {}
            for usage in usages:
                known = grown.get(usage.key) or self._stored(who.agent, usage.key)
                merged = self._merge(known, usage)
                if merged != known and merged.tokens:
                    grown[usage.key] = merged
            if grown:
                overrides = self._live.core.budget.prices
                priced = await asyncio.to_thread(
                    lambda: [(usage, *price(usage, overrides)) for usage in grown.values()]
                )
                self._write(who, project, priced)

    def _stored(self, agent: str, key: str) -> Usage | None:
        columns = ", ".join(("key", "model", "at", *COUNTS))
        sql = f"SELECT {columns} FROM ledger WHERE agent = ? AND key = ?"
        row = self._store.one(sql, (agent, key))
        return Usage(**dict(row)) if row else None

    def _merge(self, known: Usage | None, usage: Usage) -> Usage:
        now = self._clock()
        base = known or Usage(key=usage.key, model=usage.model, at=min(usage.at or now, now))
        return replace(base, **{c: max(getattr(base, c), getattr(usage, c)) for c in COUNTS})

    def _write(
        self, who: Conversation, project: str, priced: list[tuple[Usage, float, bool]]
    ) -> None:
        added, counts, fresh = Spend(), dict.fromkeys(COUNTS, 0), []
        with self._store.transaction():
            for usage, usd, guessed in priced:
                key = (who.agent, usage.key)
                old = self._store.one("SELECT * FROM ledger WHERE agent = ? AND key = ?", key)
                figures = [getattr(usage, count) for count in COUNTS]
                self._store.execute(
                    "INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
                    "ON CONFLICT DO UPDATE SET (input, output, cache_read, cache_write, usd) = "
                    "(?8, ?9, ?10, ?11, ?12)",
                    (*key, usage.at, who.id, project, who.run, usage.model, *figures, usd, guessed),
                )
                more = {c: getattr(usage, c) - (old[c] if old else 0) for c in COUNTS}
                step = Spend(usd - (old["usd"] if old else 0), sum(more.values()))
                counts = {count: counts[count] + more[count] for count in COUNTS}
                added += step
                fresh.append((usage.at or 0, step))
            self._store.after_commit(lambda: self._add_to_totals(fresh))
            for model in {usage.model for usage, _, guessed in priced if guessed}:
                self._say_guessed(model)
            self._events.emit(
                "budget", "usage.recorded", who.id, conversation=who.id, agent=who.agent,
                label=who.label, project=project, run=who.run, model=priced[-1][0].model,
                usd=added.usd, tokens=added.tokens, input=counts["input"], output=counts["output"],
                cacheRead=counts["cache_read"], cacheWrite=counts["cache_write"],
                first=min(at for at, _ in fresh), last=max(at for at, _ in fresh),
            )  # fmt: skip

    def _add_to_totals(self, steps: list[tuple[float, Spend]]) -> None:
        for start, total in self._totals.items():
            self._totals[start] = sum((step for at, step in steps if at >= start), total)

    def _say_guessed(self, model: str) -> None:
        text = (
            f"It is charged a cautious estimate: ${FALLBACK.input:g} in and ${FALLBACK.output:g} "
            f'out per million tokens. Give its real price under [budget.prices."{model}"].'
        )
        title = f"No price is known for {model}"
        self._notices.incident("budget", f"price:{model}", title, text, priority="routine")
