"""Puts a held call before the owner, and turns what becomes of its card into a ruling."""

from dataclasses import dataclass, replace

from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Approval, Hold, Subject, agents_reason
from daemon.base.calls import Call
from daemon.budget.service import Budget
from daemon.config.model import Live
from daemon.conversations.inbox import Inbox
from daemon.conversations.model import Conversation
from daemon.gate.covering import Covering
from daemon.gate.holding import Holding
from daemon.gate.model import GateRequest, Ruling, RunRules
from daemon.gate.open_calls import OpenCall, OpenCalls
from daemon.gate.putting_off import ruling_on_put_off, switches
from daemon.gate.reports import Reports
from daemon.policy.model import Verdict
from daemon.store.database import Store

_MAY_YET_RUN = ("pending", "allowed")


@dataclass(kw_only=True)
class Asking:
    """The part of a call's path that only a held call takes."""

    store: Store
    approvals: Approvals
    calls: OpenCalls
    reports: Reports
    holding: Holding
    covering: Covering
    inbox: Inbox
    budget: Budget
    live: Live

    def subject(
        self,
        request: GateRequest,
        who: Conversation,
        open_call: OpenCall,
        *,
        verdict: Verdict,
        shown: Subject,
        hold: Hold,
        rules: RunRules | None,
    ) -> Subject:
        hook = request.hook
        return replace(
            shown,
            why=self._why(request, verdict, hold),
            caution=hook.caution,
            agents_reason=shown.agents_reason or agents_reason(hook.said_before(), request.call),
            title=who.name,
            agent=who.agent,
            host=who.host,
            project=rules.origin if rules and rules.origin else who.project,
            actor=request.ref.actor,
            run=who.run,
            call=open_call.id,
            paths=verdict.paths,
            # No allow rule would lift a ceiling, or an ask rule of the agent's own.
            rules=() if hold or hook.own_rules == "asks" else verdict.rules,
            hold=hold,
            races_terminal=request.prompting and hook.terminal == "open",
            switches=switches(request.call),
            outward=verdict.outward,
        )

    def open_card(
        self,
        request: GateRequest,
        who: Conversation,
        open_call: OpenCall,
        subject: Subject,
        rules: RunRules | None,
    ) -> Approval:
        connection = request.hook.connection
        timeout = rules.ask_timeout if rules else self.live.core.approvals.timeout
        # A run's outward call that is no command cannot be pinned, so it is left to the agent.
        put_off = bool(rules and rules.pin and subject.outward and subject.kind != "shell")
        approval = self.approvals.open(
            subject,
            timeout=None if put_off else self.holding.patience(connection, timeout),
            conversation=who.id,
            turn=who.turn,
            fingerprint=request.call.fingerprint,
            asker=connection.asker,
            hooked=not put_off,
            put_off=put_off,
            at_once=rules is not None,  # a run has no terminal that could answer first
        )
        self.calls.set_approval(open_call, approval.id)
        return approval

    def take_late_allow(
        self, request: GateRequest, who: Conversation, open_call: OpenCall, approval: Approval
    ) -> Ruling:
        """The agent makes a call again that was put off and then allowed, which counts once."""
        self.calls.move_approval(who, open_call, approval.id)
        self.approvals.taken(approval)
        return replace(_ruling_on_answer(request.call, approval), conversation=who.id)

    def _why(self, request: GateRequest, verdict: Verdict, hold: Hold) -> str:
        if hold and (ceiling := self.budget.reached(request.ref.agent)):
            return ceiling.message
        if request.hook.terminal == "over":
            return "the agent's own safety check has blocked it"
        own = "the agent's own settings want a person for this"
        if verdict.verdict == "allow":
            return own
        if request.hook.own_rules == "asks":
            return f"{own}, and {verdict.reason}"
        return verdict.reason

    async def await_answer(
        self, request: GateRequest, who: Conversation, open_call: OpenCall, approval: Approval
    ) -> Approval:
        """The approval once its hook need wait no longer."""
        gives_way = _may_give_way(request, approval)
        approval = await self.holding.for_person(
            approval, request.hook.connection, gives_way=gives_way
        )
        if approval.status in ("allowed", "pending") and not _is_put_off(approval):
            with self.holding.waiting_hooks.connected(approval):
                await self.covering.renew(request, who, open_call)
            approval = self.approvals.get(approval.id)
        return approval

    def hand_over(
        self, request: GateRequest, who: Conversation, open_call: OpenCall, approval_id: str
    ) -> Ruling:
        approval = self.approvals.get(approval_id)
        with self.store.transaction():
            ruling = self._ruling(request, who, open_call, approval)
            if request.prompting and ruling.outcome in ("allow", "deny"):
                self.reports.dialog_answered(who.id)
            if ruling.outcome == "deny" or request.hook.terminal == "over":
                self.covering.refused(open_call)
            elif approval.status != "cancelled" or request.hook.terminal != "open":
                # Otherwise it was answered at the terminal, and may have run already.
                self.covering.go_on(who, open_call, to_a_dialog=ruling.outcome != "allow")
        return ruling

    def _ruling(
        self, request: GateRequest, who: Conversation, open_call: OpenCall, approval: Approval
    ) -> Ruling:
        if _is_put_off(approval):
            if not request.prompting:  # as after a denial, a dialog may have been answered first
                self.calls.close(open_call)
            return ruling_on_put_off(approval)
        if approval.status == "pending":
            return self._give_way(request, approval)
        if approval.status == "cancelled":
            return _ruling_on_cancelled(request, approval)
        self._take_answer(request, who, open_call, approval)
        return _ruling_on_answer(request.call, approval)

    def _take_answer(
        self, request: GateRequest, who: Conversation, open_call: OpenCall, approval: Approval
    ) -> None:
        was_blocked = request.hook.terminal == "over"
        with self.store.transaction():
            self.approvals.taken(approval)
            if approval.status == "allowed":
                if was_blocked:
                    self.calls.expect_retry(open_call)
            elif was_blocked and approval.status == "denied" and approval.reason:
                # This hook's reply cannot carry the owner's words.
                self.inbox.put(who.id, approval.reason, origin="owner", sender=approval.by or "")
            elif not request.prompting:
                # A call with a dialog is kept open instead: the owner may have said yes at the
                # terminal first, and then its result is still to come.
                self.calls.close(open_call)

    def _give_way(self, request: GateRequest, approval: Approval) -> Ruling:
        """The owner is at the desk, where the waiting hook keeps the agent's own dialog hidden."""
        if not request.prompting:
            return Ruling(outcome="prompt", reason=approval.subject.why)
        if request.hook.terminal == "over":
            self.approvals.cancel(approval.id, "terminal", "you are back, and the block stands")
            return Ruling(outcome="pass")
        with self.store.transaction():
            self.approvals.cancel(approval.id, "terminal", "waiting at the terminal", "gave-way")
            self.reports.waiting(request.ref)
        return Ruling(outcome="pass")


def _is_put_off(approval: Approval) -> bool:
    """A hook that comes back only after a late Allow does not take it: the agent is to ask anew."""
    return approval.put_off and approval.delivery != "taken" and approval.status in _MAY_YET_RUN


def lets_it_run(approval: Approval) -> bool:
    """Whether a hook that has waited for it is about to take an Allow."""
    return approval.status == "allowed" and not approval.put_off and approval.delivery != "taken"


def _may_give_way(request: GateRequest, approval: Approval) -> bool:
    """Whether the hook should return, once the owner is at the desk, to free their terminal."""
    if request.ref.run or approval.subject.hold:
        return False
    if request.prompting:
        return request.hook.terminal in ("hidden", "over")
    return request.hook.can_prompt


def _ruling_on_cancelled(request: GateRequest, approval: Approval) -> Ruling:
    was_stopped = approval.by == "owner"
    # To have no opinion is safe only where the agent then asks a person. Elsewhere the call runs.
    agent_will_ask = request.prompting and not request.ref.run
    return Ruling(
        outcome="pass" if agent_will_ask and not was_stopped else "deny",
        reason=f"Not approved: {approval.reason}.",
        by=approval.by or "",
        halt=was_stopped,
    )


def _ruling_on_answer(call: Call, approval: Approval) -> Ruling:
    """What the agent is told of a person's answer, or of the lack of one."""
    by = approval.by or ""
    if approval.status == "allowed":
        pairs = zip(approval.answers, call.questions, strict=False)
        answers = tuple(answer.words(question) for answer, question in pairs)
        return Ruling(outcome="allow", reason=f"Allowed by {by}.", by=by, answers=answers)
    if approval.status == "expired":
        return Ruling(outcome="deny", reason="The owner did not answer in time.", by=by)
    if call.kind == "plan":
        change = approval.reason or "ask them what to change"
        return Ruling(outcome="deny", reason=f"The owner wants the plan revised: {change}", by=by)
    because = f": {approval.reason}" if approval.reason else "."
    reason = f"The owner denied this{because}\nDo not try it again or by another route."
    return Ruling(outcome="deny", reason=reason, by=by)
