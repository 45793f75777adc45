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


def remainder(key: str, total: Total, missing: Figures, counted: Mapping[str, Figures]) -> Usage:
    """The usage that the agent's total has and the ledger lacks, as one reply.

    `missing` is summed over all models, since a total need not name them as the replies do. It is
    put down to the model with the most tokens that are not in `counted`, the ledger by model.
    """

    def unexplained(model: str) -> float:
        ours = counted.get(model, {})
        return sum(total.models[model].get(c, 0) - ours.get(c, 0) for c in COUNTS)

    amounts = {name: max(int(missing[name]), 0) for name in AMOUNTS}
    model = max(total.models, key=unexplained)
    return Usage(key=key, model=model, at=total.at, terms={}, **amounts)


class RunningTotals:
    """Works out a conversation's own part of totals that run on through resumes and forks."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def own_part(
        self, conversation: Conversation, totals: Sequence[Total], counted: Figures
    ) -> Figures:
        """All that the agent says this conversation has spent, now that it has given `totals`."""
        with self._store.transaction():
            for total in totals:
                figures = added(total.models.values())
                inherited = self._inherited(conversation, total, figures, counted)
                self._store.execute(
                    "REPLACE INTO totals VALUES (?, ?, ?, ?, ?, ?)",
                    (
                        conversation.agent,
                        total.began,
                        conversation.id,
                        figures["usd"],
                        json.dumps(figures),
                        json.dumps(inherited),
                    ),
                )
        # One row for each counter: SQLite takes the other columns from the row with max(usd).
        latest = self._store.all(
            "SELECT figures, inherited, max(usd) FROM totals WHERE conversation = ? GROUP BY began",
            (conversation.id,),
        )
        return added(
            less(json.loads(row["figures"]), json.loads(row["inherited"])) for row in latest
        )

    def _inherited(
        self, conversation: Conversation, total: Total, figures: Figures, counted: Figures
    ) -> Figures:
        """The part of `figures` that was spent before this conversation was forked off."""
        same_counter = "FROM totals WHERE agent = ? AND began = ?"
        known = self._store.value(
            f"SELECT inherited {same_counter} AND conversation = ?",
            (conversation.agent, total.began, conversation.id),
        )
        # Where the fork branched off is not known, so take the origin's highest total that is not
        # above the fork's. If that is too high, some spend is left out, but none counts twice.
        known = known or self._store.value(
            f"SELECT figures {same_counter} AND usd <= ? ORDER BY usd DESC LIMIT 1",
            (conversation.agent, total.began, figures["usd"]),
        )
        if known:
            return added([json.loads(known)])
        # Where its origin's total was never seen, only what comes after this one can be compared.
        return less(figures, counted) if total.forked else added([])
