"""Rulings, as the replies that Gemini CLI's hooks understand. "ask" would hang a headless run."""

from daemon.agents.hooks.replies import Reply, halt
from daemon.plugin import Call, Ruling


def before_call(call: Call, ruling: Ruling) -> Reply:
    if ruling.answers:  # the dialog cannot be filled in, but a veto's reason can carry them
        pairs = zip(call.questions, ruling.answers, strict=False)
        answers = "".join(f"\n{question.text}\n-> {answer}" for question, answer in pairs)
        return veto(f"No dialog is needed: the owner answered through nightdesk.{answers}")
    if ruling.outcome == "pass":
        return {}
    if ruling.outcome == "allow":
        return {"decision": "allow"}
    return veto(ruling.reason) | halt(ruling)


def veto(reason: str) -> Reply:
    """Refuses a call or, at the end of a turn, the stop. The model reads the reason."""
    return {"decision": "deny", "reason": reason}
