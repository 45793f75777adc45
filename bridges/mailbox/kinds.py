"""The events that the mailbox writes. None holds a message's subject or body."""

from daemon.plugin import EventData


class MailSent(EventData, event="mailbox.sent"):
    """A message was stored. The subject is its id."""

    sender: str = ""
    recipient: str = ""
    type: str = ""
    priority: str = ""


class MailAcked(EventData, event="mailbox.acked"):
    """A reader's receipt for a message changed. The subject is the message's id."""

    reader: str = ""
    read: bool = False
    completed: bool = False


class AgentRegistered(EventData, event="mailbox.registered"):
    """An agent made itself known. The subject is its id."""

    role: str | None = None


class MailSwept(EventData, event="mailbox.swept"):
    """Messages were deleted that had expired, or that everyone had read."""

    count: int = 0
