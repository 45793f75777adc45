"""What is stored of each pair, so that a restart brings no second nudge."""

import json
from collections.abc import Sequence

from daemon.plugin import Context, Table
from sentinels.overlap.pairs import Memory

_SCHEMA = """
CREATE TABLE overlap_pairs (
    pair TEXT, shadow INT, state TEXT, reason TEXT, nudged REAL, told TEXT, changed REAL,
    PRIMARY KEY (pair, shadow)
);
CREATE TABLE overlap_mutes (pair TEXT PRIMARY KEY)
"""


class PairRecords:
    """Shadow mode has memories of its own, since it has told nobody. Mutes count in both modes."""

    def __init__(self, context: Context[Table]) -> None:
        self._store = context.store
        self._shadow = context.shadow
        context.migrate(_SCHEMA)

    async def memories(self, keys: Sequence[str]) -> dict[str, Memory]:
        """Those of these pairs, and of every other pair that has not been cleared."""
        rows = await self._store.read(
            "SELECT * FROM overlap_pairs WHERE shadow = ? AND "
            "(state != 'cleared' OR pair IN (SELECT value FROM json_each(?)))",
            (self._shadow, json.dumps(keys)),
        )
        return {
            row["pair"]: Memory(
                state=row["state"],
                reason=row["reason"],
                nudged=row["nudged"],
                told=frozenset(json.loads(row["told"])),
            )
            for row in rows
        }

    def remember(self, key: str, memory: Memory, now: float) -> None:
        told = json.dumps(sorted(memory.told))
        self._store.execute(
            "REPLACE INTO overlap_pairs VALUES (?, ?, ?, ?, ?, ?, ?)",
            (key, self._shadow, memory.state, memory.reason, memory.nudged, told, now),
        )

    def forget_cleared(self, before: float) -> None:
        self._store.execute(
            "DELETE FROM overlap_pairs WHERE state = 'cleared' AND changed < ?", (before,)
        )

    def muted(self) -> set[str]:
        return {row["pair"] for row in self._store.all("SELECT pair FROM overlap_mutes")}

    def mute(self, key: str) -> bool:
        """Returns False if it was muted already."""
        added = self._store.execute("INSERT OR IGNORE INTO overlap_mutes VALUES (?)", (key,))
        return added.rowcount > 0
