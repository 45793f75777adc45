"""What counts as going round in circles, given an agent's latest calls. Pure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Step:
    """One call that has ended."""

    outcome: tuple[str, str | None]  # fingerprints of the call and of what came of it
    summary: str
    error: str
    error_fingerprint: str | None
    only_reads: bool


@dataclass(frozen=True, kw_only=True)
class Circle:
    pattern: Literal["call", "error", "cycle"]
    rounds: int
    description: str
    identity: object  # equal for as long as it is the same circle


def longest_circle(steps: Sequence[Step]) -> Circle | None:
    """The pattern with the most rounds that ends in the newest step, which comes first."""
    if len(steps) < 2:
        return None
    newest, previous = steps[:2]
    circles = [_same_call(steps)]
    if newest.error_fingerprint:
        circles.append(_same_error(steps))
    if newest.outcome != previous.outcome:
        circles.append(_two_calls_in_turn(steps))
    return max(circles, key=lambda circle: circle.rounds)


def _same_call(steps: Sequence[Step]) -> Circle:
    newest = steps[0]
    times = _count_leading(step.outcome == newest.outcome for step in steps)
    return Circle(
        pattern="call",
        rounds=times,
        description=f"The same call gave the same result {times} times in a row: {newest.summary}",
        identity=newest.error_fingerprint or newest.outcome,
    )


def _same_error(steps: Sequence[Step]) -> Circle:
    """Reading a file between two attempts does not break this circle."""
    newest = steps[0]
    attempts = (step for step in steps if not step.only_reads)
    times = _count_leading(step.error_fingerprint == newest.error_fingerprint for step in attempts)
    return Circle(
        pattern="error",
        rounds=times,
        description=f"The same error came {times} times with no edit in between: {newest.error}",
        identity=newest.error_fingerprint,
    )


def _two_calls_in_turn(steps: Sequence[Step]) -> Circle:
    newest, previous = steps[:2]
    alternates = (step.outcome == steps[index % 2].outcome for index, step in enumerate(steps))
    times = _count_leading(alternates) // 2
    both = f"{previous.summary} ⇄ {newest.summary}"
    return Circle(
        pattern="cycle",
        rounds=times - 1,  # going back and forth once is ordinary
        description=f"Two calls took turns {times} times to no effect: {both}",
        identity=sorted([str(newest.outcome), str(previous.outcome)]),
    )


def _count_leading(matches: Iterable[bool]) -> int:
    return sum(takewhile(bool, matches))
