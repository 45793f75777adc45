"""Rulings and messages, as the replies that Claude Code's hooks understand."""

from typing import Any

from daemon.plugin import Call, Ruling

Reply = dict[str, Any]


def specific(event: str, **fields: Any) -> Reply:
    return {"hookSpecificOutput": {"hookEventName": event, **fields}} if fields else {}


def with_context(event: str, words: str) -> Reply:
    return specific(event, additionalContext=words) if words else {}


def go_on(words: str) -> Reply:
    return {"decision": "block", "reason": words} if words else {}


def before_call(call: Call, ruling: Ruling, words: str = "") -> Reply:
    fields: Reply = {"additionalContext": words} if words else {}
    if ruling.outcome != "pass":
        fields["permissionDecision"] = "ask" if ruling.outcome == "prompt" else ruling.outcome
        fields["permissionDecisionReason"] = ruling.reason
    if ruling.outcome == "allow":
        fields |= _answered(call, ruling)
    halt = {"continue": False, "stopReason": ruling.reason} if ruling.halt else {}
    return specific("PreToolUse", **fields) | halt


def permission(call: Call, ruling: Ruling) -> Reply:
    if ruling.outcome == "allow":
        decision = {"behavior": "allow", **_answered(call, ruling)}
    elif ruling.outcome == "deny":
        decision = {"behavior": "deny", "message": ruling.reason}
        decision |= {"interrupt": True} if ruling.halt else {}
    else:
        return {}
    return specific("PermissionRequest", decision=decision)


def after_block(ruling: Ruling) -> Reply:
    if ruling.outcome == "allow":
        return specific("PermissionDenied", retry=True)
    return {"continue": False, "stopReason": ruling.reason} if ruling.halt else {}


def to_terminal(words: str) -> Reply:
    """Shown to the person, and not to the model."""
    return {"systemMessage": words} if words else {}


def _answered(call: Call, ruling: Ruling) -> Reply:
    """A bare allow leaves the dialog of a question or a plan waiting."""
    if call.kind == "question":
        answers = {q.text: a for q, a in zip(call.questions, ruling.answers, strict=False)}
        return {"updatedInput": {**call.arguments, "answers": answers}}
    return {"updatedInput": dict(call.arguments)} if call.kind == "plan" else {}
