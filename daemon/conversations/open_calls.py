"""Calls between their announcement and their result.

An agent speaks of one call up to three times: before it, to ask permission, and after it. Not
every payload carries an id, so the three are paired by conversation, subagent and content.
"""

from daemon.store.database import Row, Store

_RETRY = "retry allowed"  # in place of the agent's id for the call, which the retry will not have


class OpenCalls:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(
        self, conversation: str, actor: str, native: str, fingerprint: str, request: str
    ) -> Row:
        return self._store.execute(  # type: ignore[no-any-return]
            "INSERT INTO calls (conversation, actor, native, fingerprint, request) "
            "VALUES (?, ?, ?, ?, ?) RETURNING *",
            (conversation, actor, native, fingerprint, request),
        ).fetchall()[0]

    def get(self, call: int) -> Row | None:
        return self._store.one("SELECT * FROM calls WHERE id = ?", (call,))

    def alike(self, conversation: str, actor: str, fingerprint: str) -> list[Row]:
        """Newest first."""
        return self._store.all(
            "SELECT * FROM calls WHERE conversation = ? AND fingerprint = ? AND actor = ? "
            "ORDER BY id DESC LIMIT 50",
            (conversation, fingerprint, actor),
        )

    def update(self, call: int, **values: object) -> None:
        self._store.update("calls", call, **values)

    def remove(self, call: int) -> None:
        self._store.execute("DELETE FROM calls WHERE id = ?", (call,))

    def close(self, conversation: str, actor: str, native: str, fingerprint: str) -> Row | None:
        """Remove and return the call that a result belongs to."""
        if row := self.find(conversation, actor, native, fingerprint):
            self.remove(row["id"])
        return row

    def find(self, conversation: str, actor: str, native: str, fingerprint: str) -> Row | None:
        alike = self.alike(conversation, actor, fingerprint)
        row = next((row for row in alike if row["native"] == native), None)
        if row is None and native:  # an agent may rewrite the input between the two reports
            row = self._store.one(
                "SELECT * FROM calls WHERE conversation = ? AND native = ?", (conversation, native)
            )
        return row or next((row for row in alike if not (row["native"] and native)), None)

    def cards_of_dialogs(self, conversation: str) -> list[str]:
        """The approvals of the calls for which the agent has asked permission."""
        rows = self._store.all(
            "SELECT approval FROM calls WHERE conversation = ? "
            "AND approval IS NOT NULL AND prompt_request IS NOT NULL",
            (conversation,),
        )
        return [row["approval"] for row in rows]

    def expect_retry(self, call: int) -> None:
        """The owner has allowed this blocked call. That counts once, and within its turn."""
        self.update(call, native=_RETRY, approval=None)

    def take_retry(self, conversation: str, actor: str, fingerprint: str) -> bool:
        alike = self.alike(conversation, actor, fingerprint)
        if row := next((row for row in alike if row["native"] == _RETRY), None):
            self.remove(row["id"])
        return row is not None

    def close_all(self, conversation: str, actor: str | None) -> None:
        """One actor's calls, or with None everyone's."""
        self._store.execute(
            "DELETE FROM calls WHERE conversation = ? AND actor = coalesce(?, actor)",
            (conversation, actor),
        )
