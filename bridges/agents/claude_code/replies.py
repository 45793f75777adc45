"""Rulings, as the replies that Claude Code's hooks understand."""

from daemon.agents.hooks.replies import Reply, halt, specific
from daemon.plugin import Call, Ruling


def before_call(call: Call, ruling: Ruling, words: str) -> Reply:
    fields: Reply = {"additionalContext": words} if words else {}
    if ruling.outcome != "pass":
        fields["permissionDecision"] = "ask" if ruling.outcome == "prompt" else ruling.outcome
        fields["permissionDecisionReason"] = ruling.reason
    if ruling.outcome == "allow":
        fields |= _answered(call, ruling)
    return specific("PreToolUse", **fields) | halt(ruling)


def permission(call: Call, ruling: Ruling) -> Reply:
    if ruling.outcome == "allow":
        decision = {"behavior": "allow", **_answered(call, ruling)}
    elif ruling.outcome == "deny":
        decision = {"behavior": "deny", "message": ruling.reason}
        if ruling.halt:
            decision["interrupt"] = True
    else:
        return {}
    return specific("PermissionRequest", decision=decision)


def after_block(ruling: Ruling) -> Reply:
    return specific("PermissionDenied", retry=True) if ruling.outcome == "allow" else halt(ruling)


def _answered(call: Call, ruling: Ruling) -> Reply:
    """A bare allow leaves the dialog of a question or a plan waiting."""
    if call.kind == "question":
        answers = {q.text: a for q, a in zip(call.questions, ruling.answers, strict=False)}
        return {"updatedInput": {**call.arguments, "answers": answers}}
    return {"updatedInput": dict(call.arguments)} if call.kind == "plan" else {}
