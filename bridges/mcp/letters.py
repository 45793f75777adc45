"""What jobs and sentinels have left for a conversation, for an agent that no hook brings it to."""

from typing import Any

from bridges.mcp.tools import MailInbox
from daemon.base.clock import iso
from daemon.plugin import Context, Conversation


class Letters:
    def __init__(self, context: Context) -> None:
        self._context = context

    def inbox(self, who: Conversation, given: MailInbox) -> dict[str, Any]:
        """In the form of mail, newest first."""
        inbox = self._context.inbox
        letters = inbox.letters(who.id, "job", "sentinel")
        waiting = [letter for letter in letters if letter.delivered is None][: given.limit]
        if waiting and given.mark_read:
            with self._context.store.transaction():
                for letter in waiting:
                    inbox.hand_over(letter.id)
        messages = [
            {
                "id": f"inbox-{letter.id}",
                "from": f"{letter.origin}:{letter.sender}",
                "to": who.id,
                "type": "note",
                "subject": f"From the {letter.origin} {letter.sender}, not from your owner",
                "body": letter.text,
                "timestamp": iso(letter.created),
            }
            for letter in waiting
        ]
        return {"messages": messages}
