"""Remembers what each conversation has created in the temporary folder, for the policy."""

import os

from daemon.store.database import Store

MOST_REMEMBERED = 200


class Scratch:
    def __init__(self, store: Store) -> None:
        self._store = store

    def of(self, conversation: str) -> tuple[str, ...]:
        sql = "SELECT path FROM scratch WHERE conversation = ? ORDER BY id DESC LIMIT ?"
        rows = self._store.all(sql, (conversation, MOST_REMEMBERED))
        return tuple(os.fsdecode(row[0]) for row in rows)

    def add(self, conversation: str, paths: tuple[str, ...]) -> None:
        for path in paths[:MOST_REMEMBERED]:
            sql = "REPLACE INTO scratch (conversation, path) VALUES (?, ?)"
            self._store.execute(sql, (conversation, os.fsencode(path)))
