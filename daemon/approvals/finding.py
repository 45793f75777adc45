"""Finds stored approvals."""

from typing import Literal

from daemon.approvals.model import Approval, Hold
from daemon.base.clock import Clock
from daemon.base.errors import NotFound
from daemon.base.masking import excerpt
from daemon.store.database import Store


class StoredApprovals:
    """The half of `Approvals` that only reads."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def get(self, approval_id: str) -> Approval:
        found = self._where("id = ?", approval_id.strip().lower())
        if not found:
            raise NotFound(f"there is no approval {excerpt(approval_id, 40)!r}")
        return found[0]

    def by_key(self, asker: str, key: str) -> Approval | None:
        return next(iter(self._where("asker = ? AND key = ?", asker, key)), None)

    def pending(self) -> list[Approval]:
        """Oldest first, with those that are put off."""
        return sorted(self._where("status = 'pending'"), key=lambda approval: approval.place)

    def count_pending(self) -> int:
        return int(self._store.value("SELECT count(*) FROM approvals WHERE status = 'pending'"))

    def pending_put_off(self) -> list[Approval]:
        found = self._where("status = 'pending' AND +put_off")  # by the index of the pending
        return sorted(found, key=lambda approval: approval.place)

    async def latest(self, status: str | None, limit: int) -> list[Approval]:
        """Newest first, with this status or with any."""
        rows = await self._store.read(
            "SELECT * FROM approvals WHERE status = coalesce(?, status) "
            "ORDER BY rowid DESC LIMIT ?",
            (status, limit),
        )
        return [Approval.from_row(row) for row in rows]

    def held_by(self, hold: Hold) -> list[Approval]:
        """Pending only because of this state of the desk."""
        return self._where("status = 'pending' AND json_extract(subject, '$.hold') = ?", hold)

    def awaited(self) -> list[Approval]:
        return self._where("delivery = 'awaited'")

    def denied_in_turn(self, conversation: str, turn: int) -> list[Approval]:
        """What a person has denied in this turn, and did not run all the same."""
        return self._where(
            "status = 'denied' AND conversation = ? AND turn = ? AND delivery != 'overtaken' "
            "AND \"by\" != 'policy'",
            conversation,
            turn,
        )

    def put_off_in(self, run: str) -> list[Approval]:
        """All of a run's that were put off, settled or not, in the order of their calls."""
        found = self._where("put_off AND json_extract(subject, '$.run') = ?", run)
        return sorted(found, key=lambda approval: (approval.place, approval.created))

    def last_allowed(self, conversation: str, fingerprint: str) -> Approval | None:
        test = "status = 'allowed' AND conversation = ? AND fingerprint = ?"
        found = self._where(test, conversation, fingerprint)
        return max(found, key=lambda approval: approval.created, default=None)

    def left_to_agent(self, conversation: str, fingerprint: str) -> list[Approval]:
        """Such calls that are put off and not over. Those that are allowed come first."""
        found = self._where(
            "put_off AND conversation = ? AND fingerprint = ? AND expires > ? "
            "AND (status = 'pending' OR delivery = 'offered') ORDER BY status",
            conversation,
            fingerprint,
            self._clock(),
        )
        return [approval for approval in found if approval.is_left_to_agent]

    def due(self) -> list[Approval]:
        """Pinned calls that are allowed and not yet begun, in the order in which they were made."""
        return sorted(self._with_result("due"), key=lambda approval: approval.place)

    def _with_result(self, result: Literal["due", "begun"]) -> list[Approval]:
        return self._where("result IN ('due', 'begun') AND result = ?", result)  # as its index

    def _where(self, test: str, *values: object) -> list[Approval]:
        rows = self._store.all(f"SELECT * FROM approvals WHERE {test}", values)
        return [Approval.from_row(row) for row in rows]
