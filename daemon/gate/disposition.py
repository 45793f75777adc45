"""Whether a call is answered at once or held for a person, and what the agent is told."""

from typing import Literal

from daemon.approvals.model import Approval
from daemon.base.calls import Call
from daemon.gate.model import Hook, Ruling
from daemon.policy.model import Verdict

Disposition = Literal["allow", "deny", "pass", "hold"]


def _may_grant(verdict: Verdict, hook: Hook) -> bool:
    return hook.unasked == "any" or (hook.unasked == "harmless" and verdict.harmless)


def before_call(verdict: Verdict, hook: Hook, *, away: bool, judge_all: bool) -> Disposition:
    """Every call comes by here, also in modes in which the agent itself would ask nothing."""
    if verdict.verdict == "deny":
        return "deny"
    if verdict.verdict == "allow":
        return "allow" if _may_grant(verdict, hook) else "pass"
    unchecked = verdict.risky or (verdict.opaque and not hook.reviewed)
    return "hold" if verdict.firm or judge_all or (away and unchecked) else "pass"


def at_permission(verdict: Verdict, hook: Hook, *, granted_before: bool) -> Disposition:
    """The agent would ask a person.

    If it does so although nightdesk has allowed this very call, one of its own rules demands a
    person, and that is never overridden.
    """
    if verdict.verdict == "deny":
        return "deny"
    if verdict.verdict == "allow" and _may_grant(verdict, hook) and not granted_before:
        return "allow"
    return "hold"


def ruling_of(approval: Approval, call: Call) -> Ruling:
    """What the agent is told of a person's answer, or of the lack of one."""
    by = approval.by or ""
    if approval.status == "allowed":
        pairs = zip(approval.answers, call.questions, strict=False)
        answers = tuple(answer.words(question) for answer, question in pairs)
        return Ruling(outcome="allow", reason=f"Allowed by {by}.", by=by, answers=answers)
    if approval.status == "expired":
        return Ruling(outcome="deny", reason="The owner did not answer in time.", by=by)
    if call.kind == "plan":
        wish = approval.reason or "ask them what to change"
        return Ruling(outcome="deny", reason=f"The owner wants the plan revised: {wish}", by=by)
    because = f": {approval.reason}" if approval.reason else "."
    reason = f"The owner denied this{because}\nDo not try it again or by another route."
    return Ruling(outcome="deny", reason=reason, by=by)
