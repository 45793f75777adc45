"""Finds the call that a hook speaks of: a new one, one announced before, or a retry."""

from dataclasses import dataclass

from daemon.approvals.ledger import Approvals
from daemon.base.calls import Call
from daemon.conversations.model import Conversation, SessionRef
from daemon.conversations.open_calls import OpenCalls
from daemon.conversations.registry import Conversations
from daemon.gate.model import Hook
from daemon.gate.waiting_hooks import WaitingHooks
from daemon.store.database import Row


@dataclass(frozen=True)
class GateRequest:
    speaker: SessionRef
    call: Call
    hook: Hook
    prompting: bool  # the agent would ask a person now; otherwise it only announces the call


@dataclass
class Pairing:
    conversations: Conversations
    calls: OpenCalls
    approvals: Approvals
    presence: WaitingHooks

    def pair(self, case: GateRequest, who: Conversation) -> tuple[Row, bool]:
        """The open call that this request is about, and whether this is the first word of it."""
        request, native = case.hook.line.request, case.hook.call_id
        alike = self.calls.alike(who.id, case.speaker.actor, case.call.fingerprint)
        column = "prompt_request" if case.prompting else "request"
        if request:
            known = next((row for row in alike if row[column] == request), None)
        else:
            known = next((row for row in alike if self._is_retry(row, column, native)), None)
        if known is None and case.prompting:
            fits = (
                row for row in alike if not (native and row["native"]) or native == row["native"]
            )
            known = next((row for row in fits if row["prompt_request"] is None), None)
        row = known or self.calls.add(
            who.id, case.speaker.actor, native, case.call.fingerprint, request
        )
        if case.prompting and row["prompt_request"] is None:
            self.calls.update(row["id"], prompt_request=request)
        return row, known is None

    def is_asked_again(self, case: GateRequest) -> bool:
        """Whether this very request has opened a card before."""
        who, request = self.conversations.find(case.speaker), case.hook.line.request
        alike = self.calls.alike(who.id, case.speaker.actor, case.call.fingerprint) if who else []
        return any(request and row["prompt_request"] == request for row in alike)

    def _is_retry(self, row: Row, column: str, native: str) -> bool:
        """With no request id, it is a retry if the same call is still owed an answer."""
        if row[column] != "" or not row["approval"]:
            return False
        if native and row["native"]:
            return bool(native == row["native"])
        owed = self.approvals.get(row["approval"]).delivery == "awaited"
        return owed and not self.presence.on_the_line(row["approval"])
