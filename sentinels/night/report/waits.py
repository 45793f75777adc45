"""How long agents stood waiting for a person."""

from collections import defaultdict
from collections.abc import Iterator

from sentinels.night.report.reading import Night


def seconds_waited(night: Night) -> float:
    """Summed over agents. Several waits of one agent at the same time count once."""
    total, counted_to = 0.0, defaultdict[str | None, float](lambda: night.since)
    for start, end, who in sorted(_waits(night), key=lambda wait: wait[0]):
        total += max(0, end - max(start, counted_to[who]))
        counted_to[who] = max(end, counted_to[who])
    return total


def _waits(night: Night) -> Iterator[tuple[float, float, str | None]]:
    dialogs: dict[str | None, float] = {}
    for event in night.events:
        if event.before == "pending":
            yield event.ts - event.detail["waited"], event.ts, event.conversation or event.subject
        elif event.event == "conversation.waiting":
            dialogs[event.conversation] = event.ts
        elif event.before == "waiting" and event.conversation:
            yield dialogs.pop(event.conversation, night.since), event.ts, event.conversation
    for approval in night.pending:
        yield approval.created, night.until, approval.conversation or approval.id
    for who in night.live:
        if who.state == "waiting":
            yield dialogs.get(who.id, night.since), night.until, who.id
