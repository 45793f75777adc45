"""The hosts that runs have asked for, and those that the owner has allowed for a project."""

from daemon.network.model import Host, Visit
from daemon.plugin import Context
from sentinels.loop.settings import Settings

TABLES = """
CREATE TABLE loop_visits (
    run TEXT, host TEXT, port INT, outcome TEXT, step TEXT NOT NULL, why TEXT NOT NULL,
    PRIMARY KEY (run, host, port, outcome)
)
"""


class HostRecords:
    def __init__(self, context: Context[Settings]) -> None:
        self._store = context.store

    def add_visit(self, run_id: str, step: str, visit: Visit) -> None:
        row = (run_id, visit.host.name, visit.host.port, visit.outcome, step, visit.why)
        self._store.execute("INSERT OR IGNORE INTO loop_visits VALUES (?, ?, ?, ?, ?, ?)", row)

    def visits(self, run_id: str) -> list[tuple[str, Visit]]:
        """Oldest first, each with the step that first made it."""
        sql = "SELECT step, host, port, outcome, why FROM loop_visits WHERE run = ? ORDER BY rowid"
        return [
            (step, Visit(Host(host, port), outcome, why))
            for step, host, port, outcome, why in self._store.all(sql, (run_id,))
        ]
