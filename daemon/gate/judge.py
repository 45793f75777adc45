"""The policy's verdict, in the light of what the owner has refused in this turn."""

from dataclasses import replace

from daemon.approvals.ledger import Approvals
from daemon.calls import Call
from daemon.conversations.model import Conversation
from daemon.log import logger
from daemon.policy.model import Asker, Verdict
from daemon.policy.service import Policy

log = logger("gate")


class Judge:
    def __init__(self, policy: Policy, approvals: Approvals) -> None:
        self._policy, self._approvals = policy, approvals

    def verdict(self, call: Call, who: Conversation, asker: Asker) -> Verdict:
        denied = self._approvals.denied_in_turn(who.id, who.turn)
        for approval in denied:
            # A plan is meant to come back revised, and some agents keep its text outside the call.
            if approval.fingerprint == call.fingerprint and call.kind != "plan":
                because = f": {approval.reason}" if approval.reason else ""
                return Verdict(verdict="deny", reason=f"The owner has already denied this{because}")
        paths = tuple(path for approval in denied for path in approval.subject.paths)
        return self.alone(call, replace(asker, denied_paths=paths) if paths else asker)

    def alone(self, call: Call, asker: Asker) -> Verdict:
        try:
            return self._policy.judge(call, asker)
        except Exception:
            log.exception("the policy failed")
            return Verdict(verdict="ask", reason="the policy failed on this call", firm=True)
