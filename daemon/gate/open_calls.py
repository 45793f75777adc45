"""Calls between their announcement and their result.

An agent speaks of one call up to three times: before it, to ask permission, and after it. Each of
these may also be repeated, by a hook that polls or has lost its connection. Not every payload
carries an id, so they are paired by conversation, subagent and content.
"""

from dataclasses import dataclass

from daemon.approvals.ledger import Approvals
from daemon.base.calls import Call
from daemon.conversations.model import Conversation, SessionRef
from daemon.gate.model import GateRequest
from daemon.gate.waiting_hooks import WaitingHooks
from daemon.store.database import Row, Store

# Stored in place of the agent's id for a call, which its retry will not have.
_RETRY = "retry allowed"


@dataclass(frozen=True, slots=True, kw_only=True)
class OpenCall:
    id: int
    native: str  # the agent's own id for the call, if it gave one
    prompted: bool = False  # the agent has asked permission for it
    granted: bool = False  # the gate has allowed it with no person
    approval: str | None = None

    @classmethod
    def from_row(cls, row: Row) -> "OpenCall":
        return cls(
            id=row["id"],
            native=row["native"],
            prompted=row["prompt_request"] is not None,
            granted=bool(row["granted"]),
            approval=row["approval"],
        )


class OpenCalls:
    """Finds the call that a hook speaks of, so that one call gets one event and one card.

    The columns `request` and `prompt_request` hold the ids of the requests that announced a call
    and that asked permission for it. A plain HTTP hook has no id, and leaves an empty text there.
    """

    def __init__(self, store: Store, approvals: Approvals, waiting_hooks: WaitingHooks) -> None:
        self._store = store
        self._approvals = approvals
        self._waiting_hooks = waiting_hooks

    def pair(self, who: Conversation, request: GateRequest) -> tuple[OpenCall, bool]:
        """The open call that this request is about, and whether this is the first word of it."""
        known = self._repeated(who, request)
        if known is None and request.prompting:
            known = self._announced(who, request)
        open_call = known or self._add(who, request)
        if request.prompting and not open_call.prompted:
            self._store.update("calls", open_call.id, prompt_request=request.id)
        return open_call, known is None

    def _repeated(self, who: Conversation, request: GateRequest) -> OpenCall | None:
        """The call for which this very request has come before."""
        ref, call = request.ref, request.call
        column = "prompt_request" if request.prompting else "request"
        if request.id:
            return _newest(self._alike(who, ref, call, f"{column} = ?", request.id))
        # With no id to go by, only a call that has a card is worth recognising.
        for candidate in self._alike(who, ref, call, f"{column} = '' AND approval IS NOT NULL"):
            if self._is_taken_up_by(candidate, request):
                return candidate
        return None

    def _is_taken_up_by(self, candidate: OpenCall, request: GateRequest) -> bool:
        if request.hook.call_id and candidate.native:
            return request.hook.call_id == candidate.native
        assert candidate.approval is not None
        is_owed_an_answer = self._approvals.get(candidate.approval).delivery == "awaited"
        # While its hook is still connected, this request is a second call that looks the same.
        return is_owed_an_answer and not self._waiting_hooks.is_connected(candidate.approval)

    def _announced(self, who: Conversation, request: GateRequest) -> OpenCall | None:
        """The call that was announced, and for which permission is asked only now."""
        native = request.hook.call_id
        test = "TRUE" if native and request.hook.several_dialogs else "prompt_request IS NULL"
        for candidate in self._alike(who, request.ref, request.call, test):
            if not native or candidate.native in ("", native):
                return candidate
        return None

    def _add(self, who: Conversation, request: GateRequest) -> OpenCall:
        native = request.hook.call_id
        added = self._store.execute(
            "INSERT INTO calls (conversation, actor, native, fingerprint, request) "
            "VALUES (?, ?, ?, ?, ?)",
            (who.id, request.ref.actor, native, request.call.fingerprint, request.id),
        )
        return OpenCall(id=added.lastrowid or 0, native=native)

    def is_open(self, who: Conversation, request: GateRequest) -> bool:
        """Whether a call like this one has come by and has no result yet."""
        return bool(self._alike(who, request.ref, request.call, "TRUE"))

    def exists(self, call: int) -> bool:
        return self._store.one("SELECT 1 FROM calls WHERE id = ?", (call,)) is not None

    def has_any(self, conversation: str) -> bool:
        sql = "SELECT 1 FROM calls WHERE conversation = ? AND native != ?"
        return self._store.one(sql, (conversation, _RETRY)) is not None

    def was_held(self, who: Conversation, request: GateRequest) -> bool:
        """Whether this very request has announced its call before, and got a card for it."""
        test = "request = ? AND approval IS NOT NULL"
        return bool(request.id and self._alike(who, request.ref, request.call, test, request.id))

    def has_prompted(self, who: Conversation, request: GateRequest) -> bool:
        """Whether this very request has asked permission before."""
        test = "prompt_request = ?"
        return bool(request.id and self._alike(who, request.ref, request.call, test, request.id))

    def find(self, who: Conversation, ref: SessionRef, call: Call, native: str) -> OpenCall | None:
        """The call that a result or a refusal belongs to."""
        if exact := _newest(self._alike(who, ref, call, "native = ?", native)):
            return exact
        if not native:
            return _newest(self._alike(who, ref, call, "TRUE"))
        # An agent may rewrite the input between two reports, and then only its id still fits.
        sql = "SELECT * FROM calls WHERE conversation = ? AND native = ?"
        if rewritten := self._store.one(sql, (who.id, native)):
            return OpenCall.from_row(rewritten)
        return _newest(self._alike(who, ref, call, "native = ''"))

    def cards_of_dialogs(self, who: Conversation) -> list[str]:
        """The approvals of the calls for which the agent has asked permission."""
        rows = self._store.all(
            "SELECT approval FROM calls WHERE conversation = ? "
            "AND approval IS NOT NULL AND prompt_request IS NOT NULL",
            (who.id,),
        )
        return [row["approval"] for row in rows]

    def mark_granted(self, open_call: OpenCall) -> None:
        self._store.update("calls", open_call.id, granted=True)

    def set_approval(self, open_call: OpenCall, approval_id: str | None) -> None:
        self._store.update("calls", open_call.id, approval=approval_id)

    def move_approval(self, who: Conversation, open_call: OpenCall, approval_id: str) -> None:
        """It now counts for this call alone, and no longer for the one that was put off."""
        self._store.execute(
            "UPDATE calls SET approval = NULL WHERE conversation = ? AND approval = ?",
            (who.id, approval_id),
        )
        self.set_approval(open_call, approval_id)

    def expect_retry(self, open_call: OpenCall) -> None:
        """The owner has allowed this blocked call. That counts once, and within its turn."""
        self._store.update("calls", open_call.id, native=_RETRY, approval=None)

    def take_retry(self, who: Conversation, request: GateRequest) -> bool:
        """Whether this is such a retry. If so, the owner's Allow is now used up."""
        expected = _newest(self._alike(who, request.ref, request.call, "native = ?", _RETRY))
        if expected:
            self.close(expected)
        return expected is not None

    def close(self, open_call: OpenCall) -> None:
        self._store.execute("DELETE FROM calls WHERE id = ?", (open_call.id,))

    def close_all(self, who: Conversation, actor: str | None) -> None:
        """One actor's calls, or with None everyone's."""
        self._store.execute(
            "DELETE FROM calls WHERE conversation = ? AND actor = coalesce(?, actor)",
            (who.id, actor),
        )

    def _alike(
        self, who: Conversation, ref: SessionRef, call: Call, test: str, *values: str
    ) -> list[OpenCall]:
        """Of this actor's latest open calls with the same content, those that pass `test`.

        Newest first. The test is SQL so that no record is built for the many that fail it.
        """
        rows = self._store.all(
            "SELECT * FROM (SELECT * FROM calls WHERE conversation = ? AND fingerprint = ? "
            f"AND actor = ? ORDER BY id DESC LIMIT 50) WHERE {test} ORDER BY id DESC",
            (who.id, call.fingerprint, ref.actor, *values),
        )
        return [OpenCall.from_row(row) for row in rows]


def _newest(found: list[OpenCall]) -> OpenCall | None:
    return found[0] if found else None
