"""What Codex's hooks accept as an answer. A reply that it does not know lets the tool run."""

from typing import Any

from daemon.plugin import Ruling

Json = dict[str, Any]


def refusal(ruling: Ruling) -> str:
    """Never empty: Codex ignores a denial that has no reason."""
    reason = ruling.reason.strip() or "nightdesk refused this."
    return f"{reason} Make no further call, and end your turn now." if ruling.halt else reason


def context(event: str, words: str) -> Json:
    return _specific(event, additionalContext=words) if words else {}


def denied_call(ruling: Ruling) -> Json:
    return _specific(
        "PreToolUse", permissionDecision="deny", permissionDecisionReason=refusal(ruling)
    )


def permission(ruling: Ruling) -> Json:
    if ruling.outcome == "allow":
        return _specific("PermissionRequest", decision={"behavior": "allow"})
    if ruling.outcome == "deny":
        decision = {"behavior": "deny", "message": refusal(ruling)}
        return _specific("PermissionRequest", decision=decision)
    return {}


def keep_going(words: str) -> Json:
    return {"decision": "block", "reason": words}


def _specific(event: str, **fields: object) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}
