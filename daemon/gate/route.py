"""Whether a call is answered at once or held for a person."""

from typing import Literal

from daemon.gate.model import Hook
from daemon.policy.model import Verdict

Way = Literal["allow", "deny", "pass", "hold"]


def _may_grant(verdict: Verdict, hook: Hook) -> bool:
    return hook.unasked == "any" or (hook.unasked == "harmless" and verdict.harmless)


def before_call(verdict: Verdict, hook: Hook, *, away: bool, judge_all: bool) -> Way:
    """Every call comes by here, also in modes in which the agent itself would ask nothing."""
    if verdict.verdict == "deny":
        return "deny"
    if verdict.verdict == "allow":
        return "allow" if _may_grant(verdict, hook) else "pass"
    return "hold" if verdict.firm or judge_all or (away and verdict.risky) else "pass"


def at_permission(verdict: Verdict, hook: Hook, *, granted_before: bool) -> Way:
    """The agent would ask a person.

    If it does so although nightdesk has allowed this very call, one of its own rules demands a
    person, and that is never overridden.
    """
    if verdict.verdict == "deny":
        return "deny"
    if verdict.verdict == "allow" and _may_grant(verdict, hook) and not granted_before:
        return "allow"
    return "hold"
