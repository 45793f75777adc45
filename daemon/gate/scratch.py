"""Remembers what each conversation has created and may destroy, for the policy."""

import os

from daemon.base.calls import within
from daemon.policy.model import Verdict
from daemon.store.database import Store

MOST_REMEMBERED = 200


class Scratch:
    def __init__(self, store: Store) -> None:
        self._store = store

    def of(self, conversation: str) -> tuple[str, ...]:
        sql = "SELECT path FROM scratch WHERE conversation = ? ORDER BY id DESC LIMIT ?"
        rows = self._store.all(sql, (conversation, MOST_REMEMBERED))
        return tuple(os.fsdecode(row[0]) for row in rows)

    def note(self, conversation: str, verdict: Verdict) -> None:
        """A call may run. A folder that is given the only copy of a file is scratch no longer."""
        for top in self.of(conversation) if verdict.only_copies else ():
            if any(within(path, top) for path in verdict.only_copies):
                self._forget(conversation, top)
        for path in verdict.scratch[:MOST_REMEMBERED]:
            sql = "REPLACE INTO scratch (conversation, path) VALUES (?, ?)"
            self._store.execute(sql, (conversation, os.fsencode(path)))

    def forget_the_missing(self, conversation: str) -> None:
        """What was removed or never made is a free name, which the owner may be next to use."""
        for path in self.of(conversation):
            if not os.path.lexists(path):
                self._forget(conversation, path)

    def _forget(self, conversation: str, path: str) -> None:
        sql = "DELETE FROM scratch WHERE conversation = ? AND path = ?"
        self._store.execute(sql, (conversation, os.fsencode(path)))
