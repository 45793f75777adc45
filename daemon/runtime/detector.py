"""Sentinels that decide from events and the clock alone, so that they can be replayed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from daemon.events.data import EventName
from daemon.events.model import Event
from daemon.notices.model import Button, Priority


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Something that a sentinel holds to be the case, and what to say of it to whom."""

    key: str  # it is announced when this key appears, and cleared when it goes
    subject: str
    title: str = ""  # for the owner; empty tells only the agent
    text: str = ""
    priority: Priority = "important"
    buttons: tuple[Button, ...] = ()
    conversation: str | None = None
    tell_agent: str = ""
    detail: Mapping[str, Any] = field(default_factory=dict)


class Detector(Protocol):
    """The decisions of a sentinel. The daemon feeds it events, and announces its findings."""

    @property
    def events(self) -> Sequence[EventName]:
        """The events that it wants to see, by kind or by name."""

    @property
    def interval(self) -> float:
        """Seconds between two looks."""

    @property
    def lookback(self) -> float:
        """Seconds of stored events that it is shown at its start, to rebuild its state."""

    def see(self, event: Event) -> bool | None:
        """Take note. Return True to be asked for findings now, ahead of the interval."""

    def findings(self, now: float) -> Iterable[Finding]:
        """All that is the case now, whether or not it was returned before."""


def replay(
    detector: Detector, events: Iterable[Event], since: float, until: float
) -> Iterator[tuple[float, Finding]]:
    """What would have been announced, and when. `events` start `lookback` before `since`."""
    standing: set[str] = set()
    next_look = since

    def look(now: float) -> list[tuple[float, Finding]]:
        found = {finding.key: finding for finding in detector.findings(now)}
        new = [(now, finding) for key, finding in found.items() if key not in standing]
        standing.clear()
        standing.update(found)
        return new

    def look_until(moment: float) -> Iterator[tuple[float, Finding]]:
        nonlocal next_look
        while next_look < moment:
            yield from look(next_look)
            next_look += detector.interval

    for event in events:
        yield from look_until(event.ts)
        if detector.see(event) and event.ts >= since:
            yield from look(event.ts)
    yield from look_until(until)
    yield from look(until)
