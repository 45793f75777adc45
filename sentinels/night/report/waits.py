"""How long agents stood waiting for a person."""

from collections.abc import Iterator
from typing import NamedTuple

from daemon.plugin import events
from sentinels.night.report.reading import Night


class Wait(NamedTuple):
    start: float
    end: float
    waiter: str | None  # the conversation, or for a script its approval


def seconds_waited(night: Night) -> float:
    """Summed over agents. Several waits of one agent at the same time count once."""
    total = 0.0
    counted_until: dict[str | None, float] = {}
    for wait in sorted(_waits(night), key=lambda wait: wait.start):
        counted = counted_until.get(wait.waiter, night.since)
        total += max(0, wait.end - max(wait.start, counted))
        counted_until[wait.waiter] = max(wait.end, counted)
    return total


def _waits(night: Night) -> Iterator[Wait]:
    dialog_opened: dict[str | None, float] = {}  # by conversation
    for event in night.events:
        waiter = event.conversation or event.subject
        if put_off := event.of(events.ApprovalPutOff):
            yield Wait(event.ts - put_off.waited, event.ts, waiter)
        elif event.before == "pending":  # an approval has ended
            settled = event.read(events.ApprovalSettled)
            if not settled.put_off:
                yield Wait(event.ts - (settled.waited or 0), event.ts, waiter)
        elif event.is_a(events.ConversationWaiting):
            dialog_opened[event.conversation] = event.ts
        elif event.before == "waiting" and event.conversation:  # a dialog has closed
            opened = dialog_opened.pop(event.conversation, night.since)
            yield Wait(opened, event.ts, event.conversation)
    for approval in night.pending:
        if not approval.put_off:
            yield Wait(approval.created, night.until, approval.conversation or approval.id)
    for who in night.live:
        if who.state == "waiting":
            yield Wait(dialog_opened.get(who.id, night.since), night.until, who.id)
