"""The ledger: one row for each reply of a model, however often it is reported."""

import asyncio
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from daemon.base.clock import Clock
from daemon.base.text import fingerprint
from daemon.budget import totals
from daemon.budget.model import AMOUNTS, COUNTS, Figures, Spend, Total, Usage
from daemon.budget.price_list import PriceLists
from daemon.budget.prices import FALLBACK, is_free, own_price, price
from daemon.config.model import Live
from daemon.conversations.model import Conversation
from daemon.events.kinds import UsageLowered, UsageRecorded
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.store.database import Row, Store

TOKENS = " + ".join(COUNTS)
ROUNDING = 1e-6  # dollars
BATCH = 200  # rows that are priced again in one transaction

_SUMS = f"SELECT total(usd), coalesce(sum({TOKENS}), 0) FROM ledger WHERE "
_FIGURES = ", ".join(f"total({name}) AS {name}" for name in (*AMOUNTS, "usd"))
_CHANGING = (*AMOUNTS, "terms", "usd", "guessed")
_COLUMNS = ("agent", "key", "at", "conversation", "project", "run", "model", *_CHANGING)
_UPSERT = (
    f"INSERT INTO ledger ({', '.join(_COLUMNS)}) VALUES (:{', :'.join(_COLUMNS)}) "
    f"ON CONFLICT DO UPDATE SET {', '.join(f'{c} = excluded.{c}' for c in _CHANGING)}"
)


@dataclass(frozen=True)
class _Priced:
    usage: Usage
    usd: float
    guessed: bool  # no list knew the model, so these dollars are the fallback's


@dataclass(frozen=True)
class _Rows:
    """Some rows of the ledger, as a condition in SQL."""

    where: str
    values: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class _Growth:
    """What one write added to one row."""

    at: float
    spend: Spend
    counts: dict[str, int]  # by the names in COUNTS


class Ledger:
    """Prices usage and stores it, and answers what has been spent.

    A reply can be reported many times: while it streams, from a transcript, and from a copy of
    that. Its row keeps the highest figures seen, and only the growth is announced. Some agents also
    give a total of their own. To settle is to bring the rows into line with such a total.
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
        self._lists = lists
        self._running_totals = totals.RunningTotals(store)
        self._sums: dict[
            float, Spend
        ] = {}  # a cache for `since`, which the gate asks at every call
        # Pricing awaits a thread between reading a row and writing it.
        self._writing = asyncio.Lock()

    def since(self, start: float) -> Spend:
        if start not in self._sums:
            if len(self._sums) > 8:
                self._sums.clear()
            self._sums[start] = Spend(*self._store.all(_SUMS + "at >= ?", (start,))[0])
        return self._sums[start]

    def of_run(self, run: str) -> Spend:
        return Spend(*self._store.all(_SUMS + "run != '' AND run = ?", (run,))[0])

    async def record(
        self, conversation: Conversation, usages: Iterable[Usage], project: str
    ) -> None:
        async with self._writing:
            grown: dict[str, Usage] = {}
            for usage in usages:
                known = grown.get(usage.key) or self._stored(conversation.agent, usage.key)
                merged = self._merge(known, usage)
                if merged != known and _is_billed(merged):
                    grown[usage.key] = merged
            if grown:
                self._write(conversation, project, await self._price(list(grown.values())))

    async def settle_conversation(
        self, conversation: Conversation, given: Sequence[Total], project: str
    ) -> None:
        """Bring the conversation's rows into line with the agent's running totals."""
        if min(total.began for total in given) < self._clock() - self._live.core.logs.retention:
            return  # its first rows have been deleted, and would be charged again
        async with self._writing:
            rows = _Rows("conversation = ?", (conversation.id,))
            counted = await self._by_model(rows)
            ours = totals.added(counted.values())
            expected = self._running_totals.own_part(conversation, given, ours)
            await self._settle(
                conversation, project, rows, total=given[-1], expected=expected, counted=counted
            )

    async def settle_replies(
        self, conversation: Conversation, total: Total, keys: Iterable[str], project: str
    ) -> None:
        """The same for the total of one turn, and the keys of the replies that it made."""
        async with self._writing:
            where = "agent = ? AND key IN (SELECT value FROM json_each(?))"
            rows = _Rows(where, (conversation.agent, json.dumps(list(keys))))
            expected = totals.added(total.models.values())
            counted = await self._by_model(rows)
            await self._settle(
                conversation, project, rows, total=total, expected=expected, counted=counted
            )

    async def price_guesses_again(self, start: float) -> None:
        """After a new list has come, for the rows that were charged the fallback since `start`."""
        rows = await self._store.read(
            "SELECT agent, key FROM ledger WHERE at >= ? AND guessed", (start,)
        )
        for first in range(0, len(rows), BATCH):
            async with self._writing:
                batch = rows[first : first + BATCH]
                await self._price_again([(row["agent"], row["key"]) for row in batch])

    async def _price_again(self, keys: list[tuple[str, str]]) -> None:
        found = [(agent, usage) for agent, key in keys if (usage := self._stored(agent, key))]
        prices = await self._price([usage for _, usage in found])
        with self._store.transaction():
            for (agent, usage), priced in zip(found, prices, strict=True):
                self._store.execute(
                    "UPDATE ledger SET usd = ?, guessed = ? "
                    "WHERE agent = ? AND key = ? AND guessed",
                    (priced.usd, priced.guessed, agent, usage.key),
                )
            self._store.after_commit(self._sums.clear)

    async def _by_model(self, rows: _Rows) -> dict[str, Figures]:
        sql = f"SELECT model, {_FIGURES} FROM ledger WHERE {rows.where} GROUP BY model"
        return {row["model"]: dict(row) for row in await self._store.read(sql, rows.values)}

    async def _settle(
        self,
        conversation: Conversation,
        project: str,
        rows: _Rows,
        *,
        total: Total,
        expected: Figures,
        counted: dict[str, Figures],
    ) -> None:
        """Make `rows`, which hold `counted` by model, add up to what the agent `expected`.

        What is missing gets a row of its own. If the agent's dollars are fewer than ours, and can
        be believed, those of the rows are lowered in proportion.
        """
        ours = totals.added(counted.values())
        missing = totals.less(expected, ours)
        key = f"rest:{conversation.id}:{fingerprint([total.began, expected, ours])}"
        rest = self._merge(None, totals.remainder(key, total, missing, counted))
        believed = total.priced and not any(map(self._priced_here, {*total.models, *counted}))
        # A total that lacks some of the ledger's tokens, as after a kill, cannot correct it.
        complete = all(missing[count] >= 0 for count in COUNTS)
        if not (believed and complete):
            if _is_billed(rest):
                self._write(conversation, project, await self._price([rest]))
            return
        with self._store.transaction():
            self._store.execute(
                f"UPDATE ledger SET guessed = 0 WHERE guessed AND {rows.where}", rows.values
            )
            if missing["usd"] < -ROUNDING and expected["usd"] > 0:
                share = expected["usd"] / ours["usd"]
                self._store.execute(
                    f"UPDATE ledger SET usd = usd * ? WHERE {rows.where}", (share, *rows.values)
                )
                self._store.after_commit(self._sums.clear)
                self._say_lowered(conversation, -missing["usd"])
            if missing["usd"] > ROUNDING or _is_billed(rest):
                priced = _Priced(rest, max(missing["usd"], 0), guessed=False)
                self._write(conversation, project, [priced])

    def _priced_here(self, model: str) -> bool:
        """Whether we know its price better than the agent does."""
        overrides = self._live.core.budget.prices
        return bool(own_price(model, overrides)) or is_free(Usage(key="", model=model))

    async def _price(self, usages: list[Usage]) -> list[_Priced]:
        overrides = self._live.core.budget.prices

        def work() -> list[_Priced]:
            needs_lists = any(not own_price(usage.model, overrides) for usage in usages)
            lists = self._lists.current() if needs_lists else []
            return [_Priced(usage, *price(usage, overrides, lists)) for usage in usages]

        return await asyncio.to_thread(work)

    def _row(self, agent: str, key: str) -> Row | None:
        return self._store.one("SELECT * FROM ledger WHERE agent = ? AND key = ?", (agent, key))

    def _stored(self, agent: str, key: str) -> Usage | None:
        if not (row := self._row(agent, key)):
            return None
        same = {name: row[name] for name in ("key", "model", "at", *AMOUNTS)}
        return Usage(terms=json.loads(row["terms"]), **same)

    def _merge(self, known: Usage | None, usage: Usage) -> Usage:
        """The highest of each figure. A reply keeps its first time, never a future one."""
        now = self._clock()
        base = known or Usage(key=usage.key, model=usage.model, at=min(usage.at or now, now))
        highest = {name: max(getattr(base, name), getattr(usage, name)) for name in AMOUNTS}
        return replace(base, terms={**base.terms, **usage.terms}, **highest)

    def _write(self, conversation: Conversation, project: str, replies: list[_Priced]) -> None:
        with self._store.transaction():
            grown = [self._upsert(conversation, project, reply) for reply in replies]
            self._store.after_commit(lambda: self._add_to_sums(grown))
            for model in {reply.usage.model for reply in replies if reply.guessed}:
                self._say_guessed(model)
            added = sum((growth.spend for growth in grown), Spend())
            if added.usd < -ROUNDING:
                self._say_lowered(conversation, -added.usd)
            if added.usd <= 0 and not added.tokens:
                return
            counts = {name: sum(growth.counts[name] for growth in grown) for name in COUNTS}
            recorded = UsageRecorded(
                agent=conversation.agent,
                label=conversation.label,
                project=project,
                run=conversation.run,
                model=replies[-1].usage.model,
                usd=max(added.usd, 0),
                tokens=added.tokens,
                input=counts["input"],
                output=counts["output"],
                cache_read=counts["cache_read"],
                cache_write=counts["cache_write"],
                first=min(growth.at for growth in grown),
                last=max(growth.at for growth in grown),
            )
            self._events.emit("budget", recorded, conversation.id, conversation=conversation.id)

    def _upsert(self, conversation: Conversation, project: str, reply: _Priced) -> _Growth:
        usage = reply.usage
        row = self._row(conversation.agent, usage.key)
        old = dict(row) if row else {}
        values = {
            "agent": conversation.agent,
            "key": usage.key,
            "at": usage.at,
            "conversation": conversation.id,
            "project": project,
            "run": conversation.run,
            "model": usage.model,
            **{name: getattr(usage, name) for name in AMOUNTS},
            "terms": json.dumps(dict(usage.terms)),
            "usd": reply.usd,
            "guessed": reply.guessed,
        }
        self._store.execute(_UPSERT, values)
        counts = {name: getattr(usage, name) - old.get(name, 0) for name in COUNTS}
        spend = Spend(reply.usd - old.get("usd", 0), sum(counts.values()))
        return _Growth(at=usage.at or 0, spend=spend, counts=counts)

    def _add_to_sums(self, grown: list[_Growth]) -> None:
        for start, spent in self._sums.items():
            self._sums[start] = sum((growth.spend for growth in grown if growth.at >= start), spent)

    def _say_lowered(self, conversation: Conversation, usd: float) -> None:
        """An event of its own, since those who add up `usage.recorded` expect it only to grow."""
        lowered = UsageLowered(agent=conversation.agent, usd=usd)
        self._events.emit("budget", lowered, conversation.id, conversation=conversation.id)

    def _say_guessed(self, model: str) -> None:
        text = (
            f"It is charged a cautious estimate: ${FALLBACK.input:g} in and ${FALLBACK.output:g} "
            "out per million tokens. Fetch newer prices with `nightdesk cost update`, or give its "
            f'real price under [budget.prices."{model}"].'
        )
        title = f"No price is known for {model}"
        self._notices.incident("budget", f"price:{model}", title, text, priority="routine")


def _is_billed(usage: Usage) -> bool:
    return bool(usage.tokens or usage.web_searches)
