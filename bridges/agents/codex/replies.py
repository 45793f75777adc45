"""Rulings, as the replies that Codex's hooks understand. One that it does not lets the tool run."""

from daemon.agents.hooks.replies import Reply, specific
from daemon.plugin import Ruling


def denied_call(ruling: Ruling) -> Reply:
    reason = _reason(ruling)
    return specific("PreToolUse", permissionDecision="deny", permissionDecisionReason=reason)


def permission(ruling: Ruling) -> Reply:
    if ruling.outcome == "allow":
        return specific("PermissionRequest", decision={"behavior": "allow"})
    if ruling.outcome == "deny":
        decision = {"behavior": "deny", "message": _reason(ruling)}
        return specific("PermissionRequest", decision=decision)
    return {}


def _reason(ruling: Ruling) -> str:
    """Never empty: Codex ignores a denial that has no reason."""
    reason = ruling.reason.strip() or "nightdesk refused this."
    return f"{reason} Make no further call, and end your turn now." if ruling.halt else reason
