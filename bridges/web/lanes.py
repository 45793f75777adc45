"""Turns transitions into the spans of a timeline. It does no I/O and reads no clock."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

State = Literal["waiting", "paused", "stalled", "working"]

# Where several hold at once, the first is shown.
STATES: tuple[State, ...] = ("waiting", "paused", "stalled", "working")


class Step(NamedTuple):
    """One thing on a lane, such as a turn or an approval, changed state. None is at rest."""

    at: float
    thing: str
    before: State | None
    after: State | None


@dataclass(frozen=True, slots=True)
class Span:
    state: State
    start: float
    end: float


def _shown(holding: Counter[State | None]) -> State | None:
    """None counts the pauses of the desk."""
    for state in STATES:
        if holding.get(state):
            return "paused" if holding.get(None) and state != "waiting" else state
    return None


def _stretches(steps: Iterable[Step], start: float, end: float) -> Iterator[Span]:
    """Each thing's own spans. Before its first step it was in the state that the step left."""
    current: dict[str, tuple[State | None, float]] = {}
    for step in sorted(steps, key=lambda step: step.at):
        state, since = current.get(step.thing, (step.before, start))
        if state:
            yield Span(state, since, step.at)
        current[step.thing] = (step.after, step.at)
    yield from (Span(state, since, end) for state, since in current.values() if state)


def spans(steps: Iterable[Step], pauses: Iterable[Span], start: float, end: float) -> list[Span]:
    """What a lane shows from `start` to `end`. A pause of the desk holds only what was at work."""
    edges: defaultdict[float, list[tuple[State | None, int]]] = defaultdict(list)
    own = ((span.state, span) for span in _stretches(steps, start, end))
    for state, span in (*own, *((None, pause) for pause in pauses)):
        if (first := max(span.start, start)) < (last := min(span.end, end)):
            edges[first].append((state, 1))
            edges[last].append((state, -1))
    result: list[Span] = []
    holding: Counter[State | None] = Counter()
    shown, since = None, start
    for moment in sorted(edges):
        for state, change in edges[moment]:
            holding[state] += change
        if (now := _shown(holding)) != shown:
            if shown:
                result.append(Span(shown, since, moment))
            shown, since = now, moment
    return result


def coarsened(exact: Iterable[Span], grain: float) -> list[Span]:
    """Joins spans of one state that lie too close together to be told apart when drawn."""
    joined: dict[State, list[Span]] = {state: [] for state in reversed(STATES)}
    for span in exact:
        same = joined[span.state]
        if same and span.start - same[-1].end < grain:
            same[-1] = Span(span.state, same[-1].start, span.end)
        else:
            same.append(span)
    return [span for same in joined.values() for span in same]
