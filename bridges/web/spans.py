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


def _shown(holding: Counter[State], desk_is_paused: bool) -> State | None:
    """`holding` counts the things on a lane that are in each state."""
    for state in STATES:
        if holding.get(state):
            return "paused" if desk_is_paused and state != "waiting" else state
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
    # By moment, what begins (1) or ends (-1) then. None stands for a pause of the desk.
    edges: defaultdict[float, list[tuple[State | None, int]]] = defaultdict(list)

    def add_edges(state: State | None, span: Span) -> None:
        begins = max(span.start, start)
        ends = min(span.end, end)
        if begins < ends:
            edges[begins].append((state, 1))
            edges[ends].append((state, -1))

    for span in _stretches(steps, start, end):
        add_edges(span.state, span)
    for pause in pauses:
        add_edges(None, pause)

    result: list[Span] = []
    holding: Counter[State] = Counter()
    open_pauses = 0
    shown: State | None = None
    since = start
    for moment in sorted(edges):
        for state, change in edges[moment]:
            if state is None:
                open_pauses += change
            else:
                holding[state] += change
        now_shown = _shown(holding, open_pauses > 0)
        if now_shown != shown:
            if shown:
                result.append(Span(shown, since, moment))
            shown = now_shown
            since = moment
    return result


def outside(exact: Iterable[Span], start: float, end: float) -> list[Span]:
    """What is left of the spans without the time from `start` to `end`."""
    pieces = (
        piece
        for span in exact
        for piece in (
            Span(span.state, span.start, min(span.end, start)),
            Span(span.state, max(span.start, end), span.end),
        )
    )
    return [piece for piece in pieces if piece.start < piece.end]


def coarsened(exact: Iterable[Span], grain: float) -> list[Span]:
    """Joins spans of one state that lie too close together to be told apart when drawn.

    Joined spans may cover those of other states, so the states that matter most come last.
    """
    joined: dict[State, list[Span]] = {state: [] for state in reversed(STATES)}
    for span in exact:
        same = joined[span.state]
        if same and span.start - same[-1].end < grain:
            same[-1] = Span(span.state, same[-1].start, span.end)
        else:
            same.append(span)
    return [span for same in joined.values() for span in same]
