"""Rulings, as the replies that the plug-in understands."""

from daemon.agents.hooks.replies import Reply
from daemon.plugin import Ruling


def of(ruling: Ruling) -> Reply:
    if ruling.outcome == "deny":
        # With no reason, a refusal at a dialog would end the turn.
        return {"decision": "deny", "reason": ruling.reason or "nightdesk refused this."}
    return {"decision": "allow", "answers": ruling.answers} if ruling.outcome == "allow" else {}
