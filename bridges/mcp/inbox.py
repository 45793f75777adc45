"""What jobs and sentinels have left for a conversation, for an agent that no hook brings it to."""

from typing import Any

from bridges.mcp.tools import MailInbox
from daemon.base.clock import iso
from daemon.plugin import Context, Conversation


def unread(context: Context, who: Conversation, given: MailInbox) -> dict[str, Any]:
    """In the form of mail, newest first."""
    entries = context.inbox.entries(who.id, "job", "sentinel")
    waiting = [entry for entry in entries if entry.delivered is None][: given.limit]
    if waiting and given.mark_read:
        with context.store.transaction():
            for entry in waiting:
                context.inbox.hand_over(entry.id)
    messages = [
        {
            "id": f"inbox-{entry.id}",
            "from": f"{entry.origin}:{entry.sender}",
            "to": who.id,
            "type": "note",
            "subject": f"From the {entry.origin} {entry.sender}, not from your owner",
            "body": entry.text,
            "timestamp": iso(entry.created),
        }
        for entry in waiting
    ]
    return {"messages": messages}
