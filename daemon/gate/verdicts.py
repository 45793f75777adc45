"""The policy's verdict and the text of a card, without ever stalling the event loop.

Nearly every call is done on the spot. One that needs more work raises `NeedsTime`, which undoes
the transaction around it. The caller then has it `prepare`d in a worker, and tries again.
"""

from dataclasses import dataclass, replace

from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Approval, Subject, describe, shown_text
from daemon.base.calls import Call
from daemon.base.log import logger
from daemon.conversations.model import Conversation
from daemon.execution.workers import Workers, WorkFailed
from daemon.policy.model import Asker, NeedsTime, Verdict
from daemon.policy.scope import Scope
from daemon.policy.service import Policy

SHORT_CARD = 16 * 1024  # characters that are masked on the spot
# For a worker. Together with the time to read a large payload, it is less than a hook waits.
PATIENCE = 8.0

log = logger("gate")


@dataclass(frozen=True)
class Prepared:
    """The two parts of judging a call that may take long."""

    verdict: Verdict
    subject: Subject


class Judge:
    """Asks the policy about a call. A failure in doing so ends in ask or deny, never allow."""

    def __init__(self, policy: Policy, approvals: Approvals, workers: Workers) -> None:
        self._policy = policy
        self._approvals = approvals
        self._workers = workers

    def verdict(
        self, call: Call, who: Conversation | None, asker: Asker, prepared: Prepared | None
    ) -> Verdict:
        """In the light of what the owner has refused in this turn. Raises NeedsTime."""
        denied = self._approvals.denied_in_turn(who.id, who.turn) if who else []
        for approval in denied:
            # A plan is meant to come back revised, and some agents keep its text outside the call.
            if approval.fingerprint == call.fingerprint and call.kind != "plan":
                because = f": {approval.reason}" if approval.reason else ""
                return Verdict(verdict="deny", reason=f"The owner has already denied this{because}")
        # A file's path or a tool's name is enough to judge by. A command or a plan must be whole.
        if call.abridged and not (call.paths or call.kind in ("other", "internal")):
            reason = "It is longer than 256 KB, too long to be shown to the owner. Split it up."
            return Verdict(verdict="deny", reason=reason)
        if prepared:
            return prepared.verdict
        if denied and (paths := _paths_of(denied)):
            asker = replace(asker, denied_paths=paths)
        try:
            return self._policy.judge(call, asker, quick=True)
        except NeedsTime:
            raise
        except Exception:
            log.exception("the policy failed")
            return _failed("the policy failed on this call")

    def subject(self, call: Call, prepared: Prepared | None) -> Subject:
        """What a card shows of the call. Raises NeedsTime."""
        if prepared:
            return prepared.subject
        if not _is_short(call):
            raise NeedsTime
        return describe(call)

    async def in_full(self, call: Call, who: Conversation | None, asker: Asker) -> Prepared:
        """Both parts, for a caller that has no transaction open. A worker is used if need be."""
        try:
            return Prepared(self.verdict(call, who, asker, None), self.subject(call, None))
        except NeedsTime:
            prepared = await self.prepare(call, who, asker)
            return replace(prepared, verdict=self.verdict(call, who, asker, prepared))

    async def prepare(self, call: Call, who: Conversation | None, asker: Asker) -> Prepared:
        """Both parts, made in a worker."""
        denied = self._approvals.denied_in_turn(who.id, who.turn) if who else []
        scope = self._policy.scope(replace(asker, denied_paths=_paths_of(denied)))
        try:
            return await self._workers.run(_prepare, call, scope, patience=PATIENCE)
        except WorkFailed as failure:
            reason = f"the policy could not check this call: {failure}"
            if _is_short(call):
                return Prepared(_failed(reason), describe(call))
            # Nobody should be asked about what cannot be shown.
            subject = Subject(kind=call.kind, body="a large call")
            return Prepared(Verdict(verdict="deny", reason=reason), subject)


def _paths_of(approvals: list[Approval]) -> tuple[str, ...]:
    return tuple(path for approval in approvals for path in approval.subject.paths)


def _is_short(call: Call) -> bool:
    body, _ = shown_text(call)
    return len(body) + len(repr(call.questions)) <= SHORT_CARD


def _failed(reason: str) -> Verdict:
    return Verdict(verdict="ask", reason=reason, firm=True)


def _prepare(call: Call, scope: Scope) -> Prepared:
    from daemon.policy.judge import judge

    return Prepared(judge(call, scope), describe(call))
