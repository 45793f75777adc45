"""Puts a held call before the owner, and turns what becomes of its card into a ruling."""

from dataclasses import dataclass, replace

from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Approval, Hold, Subject
from daemon.budget.service import Budget
from daemon.config.model import Live
from daemon.conversations.inbox import Inbox
from daemon.conversations.model import Conversation
from daemon.conversations.open_calls import OpenCalls
from daemon.gate import disposition
from daemon.gate.holding import Holding
from daemon.gate.model import Ruling, RunRules
from daemon.gate.pairing import GateRequest
from daemon.gate.reports import Reports
from daemon.policy.model import Verdict
from daemon.store.database import Row, Store


@dataclass
class Asking:
    store: Store
    approvals: Approvals
    calls: OpenCalls
    reports: Reports
    holding: Holding
    inbox: Inbox
    budget: Budget
    live: Live

    def open_card(
        self,
        case: GateRequest,
        who: Conversation,
        row: Row,
        *,
        verdict: Verdict,
        shown: Subject,
        hold: Hold,
        rules: RunRules | None,
    ) -> Approval:
        subject = replace(
            shown,
            why=self._why(case, verdict, hold),
            caution=case.hook.caution,
            agent=who.agent,
            host=who.host,
            project=(rules and rules.origin) or who.project,
            actor=case.speaker.actor,
            run=who.run,
            call=row["id"],
            paths=verdict.paths,
            rules=() if hold else verdict.rules,
            hold=hold,
            races_terminal=case.prompting and case.hook.terminal == "open",
        )
        wanted = rules.ask_timeout if rules else self.live.core.approvals.timeout
        approval = self.approvals.open(
            subject,
            timeout=self.holding.patience(case.hook.line, wanted),
            conversation=who.id,
            turn=who.turn,
            fingerprint=case.call.fingerprint,
            asker=case.hook.line.asker,
            hooked=True,
            at_once=rules is not None,
        )
        self.calls.update(row["id"], approval=approval.id)
        return approval

    def _why(self, case: GateRequest, verdict: Verdict, hold: Hold) -> str:
        if hold and (limit := self.budget.reached(case.speaker.agent)):
            return limit.message
        if case.hook.terminal == "over":
            return "the agent's own safety check has blocked it"
        if verdict.verdict == "allow":
            return "the agent's own settings want a person for this"
        return verdict.reason

    async def await_answer(self, case: GateRequest, row: Row, approval: Approval) -> Ruling | None:
        """None when a hold was lifted and the call must be judged anew."""
        hook = case.hook
        gives_way = hook.terminal in ("hidden", "over") if case.prompting else hook.can_prompt
        gives_way = gives_way and not case.speaker.run and not approval.subject.hold
        approval = await self.holding.for_person(approval, hook.line, gives_way=gives_way)
        if approval.status == "pending":
            return self._give_way(case, approval)
        if approval.status == "cancelled":
            return None if approval.by == "budget" else _cancelled(case, approval)
        with self.store.transaction():
            self.approvals.taken(approval)
            if approval.status == "allowed" and hook.terminal == "over":
                self.calls.expect_retry(row["id"])
            elif approval.status == "denied" and hook.terminal == "over" and approval.reason:
                # This hook's reply cannot carry the owner's words.
                sender = approval.by or ""
                self.inbox.put(row["conversation"], approval.reason, origin="owner", sender=sender)
            # A call with a dialog stays open: the terminal may have said yes first.
            elif approval.status != "allowed" and not case.prompting:
                self.calls.remove(row["id"])
        return disposition.ruling_of(approval, case.call)

    def _give_way(self, case: GateRequest, approval: Approval) -> Ruling:
        """The owner is at the desk, where the waiting hook keeps the agent's own dialog hidden."""
        if not case.prompting:
            return Ruling(outcome="prompt", reason=approval.subject.why)
        if case.hook.terminal == "over":
            self.approvals.cancel(approval.id, "terminal", "you are back, and the block stands")
            return Ruling(outcome="pass")
        with self.store.transaction():
            self.approvals.cancel(approval.id, "terminal", "waiting at the terminal", "gave-way")
            self.reports.waiting(case.speaker)
        return Ruling(outcome="pass")


def _cancelled(case: GateRequest, approval: Approval) -> Ruling:
    # Before a call, no opinion would let it run.
    safe = case.prompting and not case.speaker.run and approval.by != "owner"
    return Ruling(
        outcome="pass" if safe else "deny",
        reason=f"Not approved: {approval.reason}.",
        by=approval.by or "",
        halt=approval.by == "owner",
    )
