"""The tables of checkouts and of their checkpoints."""

from dataclasses import asdict

from daemon.base.calls import within
from daemon.base.errors import NotFound
from daemon.checkpoints.model import Checkpoint
from daemon.store.database import Store


class Records:
    def __init__(self, store: Store) -> None:
        self._store = store

    def checkouts(self) -> dict[str, int]:
        """Those that have an archive, each with the moment of its last scan."""
        return {row[0]: row[1] for row in self._store.all("SELECT path, scanned FROM checkouts")}

    def checkout_around(self, folder: str) -> str | None:
        """The innermost one that holds this real path."""
        around = (checkout for checkout in self.checkouts() if within(folder, checkout))
        return max(around, key=len, default=None)

    def last_scan(self, checkout: str) -> int:
        """0 if there has been none."""
        sql = "SELECT scanned FROM checkouts WHERE path = ?"
        return int(self._store.value(sql, (checkout,)) or 0)

    def note_scan(self, checkout: str, moment: int, *, oldest: int) -> None:
        known = self._store.value("SELECT oldest FROM checkouts WHERE path = ?", (checkout,))
        with self._store.transaction():
            self._store.execute(
                "REPLACE INTO checkouts VALUES (?, ?, ?)", (checkout, moment, oldest)
            )
            if known not in (
                None,
                oldest,
            ):  # someone has removed the archive, and this is a new one
                self.forget_before(checkout, oldest)

    def add(self, checkpoint: Checkpoint) -> None:
        self._store.insert("checkpoints", **asdict(checkpoint))

    def get(self, checkpoint: str) -> Checkpoint:
        row = self._store.one("SELECT * FROM checkpoints WHERE id = ?", (checkpoint,))
        if row is None:
            raise NotFound(
                f"there is no checkpoint {checkpoint}; `nightdesk checkpoints` lists them"
            )
        return Checkpoint(**row)

    async def newest_first(self, checkout: str | None, most: int) -> list[Checkpoint]:
        """Of one checkout, or with None of all."""
        rows = await self._store.read(
            "SELECT * FROM checkpoints WHERE checkout = coalesce(?, checkout) "
            "ORDER BY moment DESC LIMIT ?",
            (checkout, most),
        )
        return [Checkpoint(**row) for row in rows]

    def forget_before(self, checkout: str, moment: int) -> None:
        """With the spans that began earlier."""
        values = (moment, checkout)
        with self._store.transaction():
            self._store.execute("DELETE FROM checkpoints WHERE moment < ? AND checkout = ?", values)
            self._store.execute("DELETE FROM spans WHERE began < ? AND checkout = ?", values)
            self._store.execute(
                "UPDATE checkouts SET oldest = max(oldest, ?) WHERE path = ?", values
            )

    def forget(self, checkout: str) -> None:
        with self._store.transaction():
            self.forget_before(checkout, 2**63 - 1)
            self._store.execute("DELETE FROM checkouts WHERE path = ?", (checkout,))
