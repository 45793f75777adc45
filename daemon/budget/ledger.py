"""Every model reply, once."""

import asyncio
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from daemon.base.clock import Clock
from daemon.base.text import fingerprint
from daemon.budget import totals
from daemon.budget.model import AMOUNTS, COUNTS, Figures, Spend, Total, Usage
from daemon.budget.price_list import PriceLists
from daemon.budget.prices import FALLBACK, is_free, own_price, price
from daemon.config.model import Live
from daemon.conversations.model import Conversation
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.store.database import Row, Store

Priced = tuple[Usage, float, bool]  # with its dollars, and whether they are the fallback's

TOKENS = " + ".join(COUNTS)
ROUNDING = 1e-6  # dollars
BATCH = 200  # rows that are priced again in one transaction

_SUMS = f"SELECT total(usd), coalesce(sum({TOKENS}), 0) FROM ledger WHERE "
_FIGURES = ", ".join(f"total({name}) AS {name}" for name in (*AMOUNTS, "usd"))
_CHANGING = (*AMOUNTS, "terms", "usd", "guessed")
_COLUMNS = ("agent", "key", "at", "conversation", "project", "run", "model", *_CHANGING)
_UPSERT = (
    f"INSERT INTO ledger ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))}) "
    f"ON CONFLICT DO UPDATE SET {', '.join(f'{c} = excluded.{c}' for c in _CHANGING)}"
)


class Ledger:
    def __init__(
        self,
        store: Store,
        events: Events,
        notices: Notices,
        lists: PriceLists,
        live: Live,
        clock: Clock,
    ) -> None:
        self._store, self._events, self._notices = store, events, notices
        self._live, self._clock = live, clock
        self._lists = lists
        self._running = totals.RunningTotals(store)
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
                if merged != known and (merged.tokens or merged.web_searches):
                    grown[usage.key] = merged
            if grown:
                self._write(who, project, await self._price(list(grown.values())))

    async def settle_conversation(
        self, who: Conversation, given: Sequence[Total], project: str
    ) -> None:
        """Bring the conversation's rows into line with the agent's running totals."""
        if min(total.began for total in given) < self._clock() - self._live.core.logs.retention:
            return  # its first rows have been deleted, and would be charged again
        async with self._turn:
            rows = ("conversation = ?", (who.id,))
            counted = await self._by_model(*rows)
            expected = self._running.own_part(who, given, totals.added(counted.values()))
            await self._settle(who, project, given[-1], expected, counted, rows)

    async def settle_replies(
        self, who: Conversation, total: Total, keys: Iterable[str], project: str
    ) -> None:
        """The same for the total of one turn, and the keys of the replies that it made."""
        async with self._turn:
            where = "agent = ? AND key IN (SELECT value FROM json_each(?))"
            rows = (where, (who.agent, json.dumps(list(keys))))
            expected = totals.added(total.models.values())
            await self._settle(who, project, total, expected, await self._by_model(*rows), rows)

    async def price_guesses_again(self, start: float) -> None:
        """After a new list has come, for the rows that were charged the fallback since `start`."""
        rows = await self._store.read(
            "SELECT agent, key FROM ledger WHERE at >= ? AND guessed", (start,)
        )
        for first in range(0, len(rows), BATCH):
            async with self._turn:
                batch = [(row["agent"], self._stored(*row)) for row in rows[first : first + BATCH]]
                found = [(agent, usage) for agent, usage in batch if usage]
                priced = await self._price([usage for _, usage in found])
                with self._store.transaction():
                    for (agent, _), (usage, usd, guessed) in zip(found, priced, strict=True):
                        self._store.execute(
                            "UPDATE ledger SET usd = ?, guessed = ? "
                            "WHERE agent = ? AND key = ? AND guessed",
                            (usd, guessed, agent, usage.key),
                        )
                    self._store.after_commit(self._totals.clear)

    async def _by_model(self, where: str, values: Sequence[str]) -> dict[str, Figures]:
        sql = f"SELECT model, {_FIGURES} FROM ledger WHERE {where} GROUP BY model"
        return {row["model"]: dict(row) for row in await self._store.read(sql, values)}

    async def _settle(
        self,
        who: Conversation,
        project: str,
        total: Total,
        expected: Figures,
        counted: dict[str, Figures],
        rows: tuple[str, Sequence[str]],
    ) -> None:
        """Add a row for what is missing. If the agent's dollars are fewer, lower the rows'."""
        ours = totals.added(counted.values())
        left = totals.less(expected, ours)
        key = f"rest:{who.id}:{fingerprint([total.began, expected, ours])}"
        rest = self._merge(None, totals.remainder(key, total, left, counted))
        believed = total.priced and not any(map(self._priced_here, {*total.models, *counted}))
        # A total that lacks some of the ledger's tokens, as after a kill, cannot correct it.
        complete = all(left[count] >= 0 for count in COUNTS)
        if not (believed and complete):
            if rest.tokens or rest.web_searches:
                self._write(who, project, await self._price([rest]))
            return
        with self._store.transaction():
            where, values = rows
            self._store.execute(f"UPDATE ledger SET guessed = 0 WHERE guessed AND {where}", values)
            if left["usd"] < -ROUNDING and expected["usd"] > 0:
                share = expected["usd"] / ours["usd"]
                self._store.execute(
                    f"UPDATE ledger SET usd = usd * ? WHERE {where}", (share, *values)
                )
                self._store.after_commit(self._totals.clear)
                self._say_lowered(who, -left["usd"])
            if left["usd"] > ROUNDING or rest.tokens or rest.web_searches:
                self._write(who, project, [(rest, max(left["usd"], 0), False)])

    def _priced_here(self, model: str) -> bool:
        overrides = self._live.core.budget.prices
        return bool(own_price(model, overrides)) or is_free(Usage(key="", model=model))

    async def _price(self, usages: list[Usage]) -> list[Priced]:
        overrides = self._live.core.budget.prices

        def work() -> list[Priced]:
            listed = any(not own_price(usage.model, overrides) for usage in usages)
            lists = self._lists.current() if listed else []
            return [(usage, *price(usage, overrides, lists)) for usage in usages]

        return await asyncio.to_thread(work)

    def _row(self, agent: str, key: str) -> Row | None:
        return self._store.one("SELECT * FROM ledger WHERE agent = ? AND key = ?", (agent, key))

    def _stored(self, agent: str, key: str) -> Usage | None:
        if not (row := self._row(agent, key)):
            return None
        same = {name: row[name] for name in ("key", "model", "at", *AMOUNTS)}
        return Usage(terms=json.loads(row["terms"]), **same)

    def _merge(self, known: Usage | None, usage: Usage) -> Usage:
        now = self._clock()
        base = known or Usage(key=usage.key, model=usage.model, at=min(usage.at or now, now))
        highest = {name: max(getattr(base, name), getattr(usage, name)) for name in AMOUNTS}
        return replace(base, terms={**base.terms, **usage.terms}, **highest)

    def _write(self, who: Conversation, project: str, priced: list[Priced]) -> None:
        added, counts, fresh = Spend(), dict.fromkeys(COUNTS, 0), []
        with self._store.transaction():
            for usage, usd, guessed in priced:
                old = self._row(who.agent, usage.key)
                place = (who.agent, usage.key, usage.at, who.id, project, who.run, usage.model)
                amounts = [getattr(usage, name) for name in AMOUNTS]
                terms = json.dumps(dict(usage.terms))
                self._store.execute(_UPSERT, (*place, *amounts, terms, usd, guessed))
                more = {c: getattr(usage, c) - (old[c] if old else 0) for c in COUNTS}
                step = Spend(usd - (old["usd"] if old else 0), sum(more.values()))
                counts = {count: counts[count] + more[count] for count in COUNTS}
                added += step
                fresh.append((usage.at or 0, step))
            self._store.after_commit(lambda: self._add_to_totals(fresh))
            for model in {usage.model for usage, _, guessed in priced if guessed}:
                self._say_guessed(model)
            if added.usd < -ROUNDING:
                self._say_lowered(who, -added.usd)
            if added.usd <= 0 and not added.tokens:
                return
            self._events.emit(
                "budget", "usage.recorded", who.id, conversation=who.id, agent=who.agent,
                label=who.label, project=project, run=who.run, model=priced[-1][0].model,
                usd=max(added.usd, 0), tokens=added.tokens,
                input=counts["input"], output=counts["output"],
                cacheRead=counts["cache_read"], cacheWrite=counts["cache_write"],
                first=min(at for at, _ in fresh), last=max(at for at, _ in fresh),
            )  # fmt: skip

    def _add_to_totals(self, steps: list[tuple[float, Spend]]) -> None:
        for start, total in self._totals.items():
            self._totals[start] = sum((step for at, step in steps if at >= start), total)

    def _say_lowered(self, who: Conversation, usd: float) -> None:
        """An event of its own, since those who add up `usage.recorded` expect it only to grow."""
        self._events.emit(
            "budget", "usage.lowered", who.id, conversation=who.id, agent=who.agent, usd=usd
        )

    def _say_guessed(self, model: str) -> None:
        text = (
            f"It is charged a cautious estimate: ${FALLBACK.input:g} in and ${FALLBACK.output:g} "
            "out per million tokens. Fetch newer prices with `nightdesk cost update`, or give its "
            f'real price under [budget.prices."{model}"].'
        )
        title = f"No price is known for {model}"
        self._notices.incident("budget", f"price:{model}", title, text, priority="routine")
