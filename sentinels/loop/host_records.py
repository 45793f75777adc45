"""The hosts that runs have asked for, and what the owner answered."""

from dataclasses import dataclass
from typing import Literal

from daemon.network.model import Host, Visit
from daemon.plugin import Context
from sentinels.loop.settings import Settings

TABLES = """
CREATE TABLE loop_visits (
    run TEXT, host TEXT, port INT, outcome TEXT, step TEXT NOT NULL, why TEXT NOT NULL, at REAL,
    PRIMARY KEY (run, host, port, outcome)
);
CREATE TABLE loop_host_cards (
    id TEXT PRIMARY KEY, run TEXT NOT NULL, project TEXT NOT NULL, host TEXT NOT NULL,
    answer TEXT NOT NULL, at REAL NOT NULL, UNIQUE (run, host)
);
CREATE INDEX loop_host_cards_answer ON loop_host_cards (answer, project)
"""

# run, project: allowed for that. closed: it got no answer, or the answer was taken back.
Answer = Literal["pending", "run", "project", "denied", "closed"]


@dataclass(frozen=True, kw_only=True)
class HostCard:
    """The loop's side of an approval. An Allow for a project outlasts the approval and the run."""

    id: str  # the approval's
    run: str
    project: str
    host: str  # as an entry of `hosts`
    answer: Answer
    at: float  # when it was asked, or answered


class HostRecords:
    def __init__(self, context: Context[Settings]) -> None:
        self._store = context.store
        self._now = context.now

    def save_visit(self, run_id: str, step: str, visit: Visit) -> None:
        host = visit.host
        self._store.execute(
            "INSERT INTO loop_visits VALUES (?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (run, host, port, outcome) DO UPDATE SET why = excluded.why",
            (run_id, host.name, host.port, visit.outcome, step, visit.why, self._now()),
        )

    def visits(self, run_id: str) -> list[tuple[str, Visit]]:
        """Oldest first, each with the step that first made it."""
        sql = "SELECT step, host, port, outcome, why FROM loop_visits WHERE run = ? ORDER BY rowid"
        return [
            (step, Visit(Host(host, port), outcome, why))
            for step, host, port, outcome, why in self._store.all(sql, (run_id,))
        ]

    def add_card(self, card: HostCard) -> None:
        self._store.insert("loop_host_cards", **vars(card))

    def set_answer(self, card: HostCard, answer: Answer) -> None:
        self._store.update("loop_host_cards", card.id, answer=answer, at=self._now())

    def cards_of(self, run_id: str) -> list[HostCard]:
        return self._cards("run = ?", run_id)

    def answered(self, answer: Answer) -> list[HostCard]:
        return self._cards("answer = ?", answer)

    def allowed(self, run_id: str, project: str) -> list[str]:
        test = "(run = ? AND answer = 'run') OR (answer = 'project' AND project = ?)"
        return [card.host for card in self._cards(test, run_id, project)]

    def _cards(self, test: str, *values: object) -> list[HostCard]:
        sql = f"SELECT * FROM loop_host_cards WHERE {test} ORDER BY rowid"
        return [HostCard(**row) for row in self._store.all(sql, values)]

    def forget(self, before: float) -> None:
        """What belongs to runs that are no longer stored."""
        gone = "at < ? AND run NOT IN (SELECT id FROM loop_runs)"
        self._store.execute(f"DELETE FROM loop_visits WHERE {gone}", (before,))
        self._store.execute(
            f"DELETE FROM loop_host_cards WHERE {gone} AND answer NOT IN ('pending', 'project')",
            (before,),
        )
