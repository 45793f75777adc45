"""Compares an agent's own total with the ledger, which lacks what no reply shows."""

import json
from collections.abc import Iterable, Mapping, Sequence

from daemon.budget.model import AMOUNTS, COUNTS, Figures, Total, Usage
from daemon.conversations.model import Conversation
from daemon.store.database import Store

_NAMES = (*AMOUNTS, "usd")


def added(parts: Iterable[Mapping[str, float]]) -> Figures:
    parts = list(parts)
    return {name: sum(part.get(name, 0) for part in parts) for name in _NAMES}


def less(whole: Figures, part: Figures) -> Figures:
    return {name: whole[name] - part[name] for name in _NAMES}


def remainder(key: str, total: Total, left: Figures, counted: Mapping[str, Figures]) -> Usage:
    """`left` is taken over all models together: a total need not name them as the replies do.

    It goes to the model with the most tokens that `counted`, the ledger by model, does not explain.
    """

    def unexplained(model: str) -> float:
        ours = counted.get(model, {})
        return sum(total.models[model].get(c, 0) - ours.get(c, 0) for c in COUNTS)

    amounts = {name: max(int(left[name]), 0) for name in AMOUNTS}
    model = max(total.models, key=unexplained)
    return Usage(key=key, model=model, at=total.at, terms={}, **amounts)


class RunningTotals:
    """Works out a conversation's own part of totals that run on through resumes and forks."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def own_part(self, who: Conversation, totals: Sequence[Total], counted: Figures) -> Figures:
        """All that the agent says this conversation has spent, now that it has given `totals`."""
        with self._store.transaction():
            for total in totals:
                figures = added(total.models.values())
                inherited = self._inherited(who, total, figures, counted)
                self._store.execute(
                    "REPLACE INTO totals VALUES (?, ?, ?, ?, ?, ?)",
                    (
                        *(who.agent, total.began, who.id, figures["usd"]),
                        *(json.dumps(figures), json.dumps(inherited)),
                    ),
                )
        latest = self._store.all(
            "SELECT figures, inherited, max(usd) FROM totals WHERE conversation = ? GROUP BY began",
            (who.id,),
        )
        return added(less(json.loads(row[0]), json.loads(row[1])) for row in latest)

    def _inherited(
        self, who: Conversation, total: Total, figures: Figures, counted: Figures
    ) -> Figures:
        same_counter = "FROM totals WHERE agent = ? AND began = ?"
        known = self._store.value(
            f"SELECT inherited {same_counter} AND conversation = ?",
            (who.agent, total.began, who.id),
        )
        # Of its origin's totals the highest that fits: too high a one can only leave spend out.
        known = known or self._store.value(
            f"SELECT figures {same_counter} AND usd <= ? ORDER BY usd DESC LIMIT 1",
            (who.agent, total.began, figures["usd"]),
        )
        if known:
            return added([json.loads(known)])
        # Where its origin's total was never seen, only what comes after this one can be compared.
        return less(figures, counted) if total.forked else added([])
