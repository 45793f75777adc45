"""Reads the state of notices for plug-ins."""

import json
from collections.abc import Iterable

from daemon.store.database import Store


class NoticeQueries:
    """`context.queries.notices`."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def revisions(self, ids: Iterable[int], *, posted_since: float = 0) -> dict[int, int]:
        """By id, a number that grows whenever the notice is edited. Unknown ids are left out."""
        rows = self._store.all(
            # The plus keeps SQLite from reading every notice of that time, by its index.
            "SELECT id, revision FROM notices "
            "WHERE id IN (SELECT value FROM json_each(?)) AND +created >= ?",
            (json.dumps(list(ids)), posted_since),
        )
        return {row["id"]: row["revision"] for row in rows}
