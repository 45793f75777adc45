"""Reads past approvals for plug-ins."""

from daemon.approvals.model import Approval
from daemon.store.database import Store

MOST_SEARCHED = 2000  # the newest approvals; no index orders them by their end

# What the policy decided was decided at the moment of its creation, and so never waited.
_SETTLED = f"""
SELECT * FROM approvals WHERE id IN (
    SELECT id FROM (
        SELECT id, created, decided FROM approvals ORDER BY rowid DESC LIMIT {MOST_SEARCHED}
    ) WHERE decided > max(created, :since) ORDER BY decided DESC LIMIT :limit
) ORDER BY decided DESC
"""


class ApprovalQueries:
    """`context.queries.approvals`."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def settled(self, *, since: float, limit: int) -> list[Approval]:
        """Those that were put to a person and have ended since then, the latest first."""
        rows = await self._store.read(_SETTLED, {"since": since, "limit": limit})
        return [Approval.from_row(row) for row in rows]
