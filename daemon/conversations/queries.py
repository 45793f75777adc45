"""Reads conversations for plug-ins, many at a time."""

import json
from collections.abc import Iterable

from daemon.conversations.model import Conversation
from daemon.store.database import Store


class ConversationQueries:
    """`context.queries.conversations`."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def by_id(self, ids: Iterable[str]) -> dict[str, Conversation]:
        """An id that is unknown, or whose conversation is no longer kept, is left out."""
        return await self._where("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))

    async def in_a_turn(self, *, seen_since: float) -> dict[str, Conversation]:
        """By id, those that are working, or waiting at their terminal."""
        return await self._where("seen >= ? AND state IN ('working', 'waiting')", seen_since)

    def in_a_call(self) -> set[str]:
        """The ids of those with a tool call that was announced and has not finished."""
        return {row[0] for row in self._store.all("SELECT DISTINCT conversation FROM calls")}

    async def last_heard(self) -> dict[str, float]:
        """By agent, when it was last heard in a conversation that the daemon did not start."""
        sql = "SELECT agent, max(seen) FROM conversations WHERE run = '' GROUP BY agent"
        return {row[0]: row[1] for row in await self._store.read(sql)}

    async def _where(self, test: str, value: object) -> dict[str, Conversation]:
        rows = await self._store.read(f"SELECT * FROM conversations WHERE {test}", (value,))
        return {row["id"]: Conversation.from_row(row) for row in rows}
