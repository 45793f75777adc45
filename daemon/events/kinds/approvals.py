"""What becomes of a call that waits for a person. The subject is the approval's or rule's id."""

from daemon.events.data import EventData


class ApprovalEvent(EventData):
    """What every `approval.*` event says of the call."""

    kind: str = ""
    summary: str = ""
    label: str = ""
    project: str = ""
    run: str = ""
    rules: tuple[str, ...] = ()
    call: int | None = None  # as in `call.started`; None for a script's
    put_off: bool = False  # nothing waits for it


class ApprovalRequested(ApprovalEvent, event="approval.requested"):
    """A call or question waits for the owner."""

    why: str = ""


class ApprovalPutOff(ApprovalEvent, event="approval.put_off"):
    """It was put off: it is still pending, and its agent waits no longer."""

    by: str = ""
    waited: float = 0  # seconds


class ApprovalSettled(ApprovalEvent, optional=["waited"]):
    """What the three events that end `pending` have in common."""

    by: str = ""
    reason: str | None = None
    waited: float | None = None  # seconds; None if the policy settled a script's call at once


class ApprovalDecided(ApprovalSettled, event="approval.decided"):
    """It was allowed or denied: the event's `after` says which."""


class ApprovalExpired(ApprovalSettled, event="approval.expired"):
    """Nobody answered in time."""


class ApprovalCancelled(ApprovalSettled, event="approval.cancelled"):
    """It needs no answer any more."""


class ApprovalTaken(ApprovalEvent, event="approval.taken"):
    """The agent got the answer."""


class ApprovalLost(ApprovalEvent, event="approval.lost"):
    """The agent never got the answer."""


class ApprovalOvertaken(ApprovalEvent, event="approval.overtaken"):
    """The call ran on the terminal's answer, not on this one."""


class ApprovalClosed(ApprovalEvent, event="approval.closed"):
    """The terminal answered a call that was left to it."""


class ApprovalResult(ApprovalEvent, event="approval.result"):
    """Carrying out an allowed call has begun or ended: the event's `after` says how."""


class RuleAdded(EventData, event="rule.added"):
    """The owner made an answer last, from a card or a suggestion."""

    scope: str = ""
    target: str = ""
    rule: str = ""
    by: str = ""


class RuleRemoved(EventData, event="rule.removed", optional=["scope", "target", "rule"]):
    """A rule from a card is gone."""

    by: str = ""
    scope: str | None = None
    target: str | None = None
    rule: str | None = None
