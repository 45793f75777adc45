"""What an agent finds in its inbox when a call of its own that was put off is settled."""

import json

from daemon.approvals.model import Approval
from daemon.base.attachments import as_mere_text
from daemon.base.text import shorten


def late_word(approval: Approval) -> str:
    """Empty if there is nothing that the agent needs to know."""
    if approval.status == "allowed":
        return _answered(approval) if approval.answers else _allowed(approval)
    if approval.status == "denied":
        return _denied(approval)
    if approval.status == "cancelled" and approval.by == "budget":
        return f"The ceiling no longer holds {_named(approval)}. It has not run. Go on."
    return ""


def _answered(approval: Approval) -> str:
    pairs = zip(approval.subject.questions, approval.answers, strict=True)
    lines = [f"{_cited(question.text)}: {answer.words(question)}" for question, answer in pairs]
    return "\n".join([f"I have answered {_named(approval)}.", *lines])


def _allowed(approval: Approval) -> str:
    subject = approval.subject
    if subject.kind == "plan":
        return f"I have approved {_named(approval)}. Present it again, unchanged, and it passes."
    where = f", in {_cited(subject.cwd)}" if subject.cwd else ""
    return (
        f"I have allowed {_named(approval)}. It has not run yet. "
        f"Make exactly the same call again now{where}: it will go through, once."
    )


def _denied(approval: Approval) -> str:
    because = f": {approval.reason}" if approval.reason else "."
    if approval.subject.kind == "plan":
        return f"Revise {_named(approval)}{because}"
    if approval.answers:
        return f"I will not answer {_named(approval)}{because}"
    return f"I have denied {_named(approval)}{because}\nDo not try it again or by another route."


def _named(approval: Approval) -> str:
    subject = approval.subject
    if subject.kind in ("plan", "question"):
        return f"your {subject.kind} that was put off ({approval.id})"
    call = subject.body if subject.kind == "shell" else f"{subject.tool} {subject.body}"
    return f"your call {_cited(call)} that was put off ({approval.id})"


def _cited(text: str) -> str:
    """The agent wrote this, so it must not read as the owner's own words."""
    return json.dumps(shorten(as_mere_text(text), 500), ensure_ascii=False)
