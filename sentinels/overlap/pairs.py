"""Decides which overlaps are worth a nudge, given what was said before. Pure."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from sentinels.overlap.board import Overlap


@dataclass(frozen=True, kw_only=True)
class Memory:
    """What is remembered of one pair."""

    state: Literal["detected", "nudged", "suppressed", "cleared"] = "cleared"
    reason: str = ""  # why it is suppressed
    nudged: float | None = None  # when it was last nudged
    told: frozenset[str] = frozenset()  # all the evidence that nudges have carried


@dataclass(frozen=True)
class Step:
    """A pair moves from the state `before` to the one in `memory`."""

    key: str
    before: str
    memory: Memory
    overlap: Overlap | None = None  # None if the pair is cleared


def decide(
    overlaps: list[Overlap],
    memories: Mapping[str, Memory],
    muted: Container[str],
    *,
    cooldown: float,
    now: float,
) -> Iterator[Step]:
    """Every change of state that is due. A step into `nudged` stands for a nudge."""
    groups = _Groups(
        overlap for overlap in overlaps if memories.get(overlap.key, Memory()).nudged is not None
    )
    for overlap in overlaps:
        key = overlap.key
        memory = memories.get(key, Memory())
        if memory.state == "cleared":
            memory = replace(memory, state="detected", reason="")
            yield Step(key, "cleared", memory, overlap)
        reason = "muted" if key in muted else _held_back(overlap, memory, groups, cooldown, now)
        if not reason:
            groups.join(overlap)
            told = memory.told | overlap.signature
            yield Step(key, memory.state, Memory(state="nudged", nudged=now, told=told), overlap)
        elif reason != memory.reason:
            yield Step(
                key, memory.state, replace(memory, state="suppressed", reason=reason), overlap
            )
    standing = {overlap.key for overlap in overlaps}
    for key, memory in memories.items():
        if key not in standing and memory.state != "cleared":
            yield Step(key, memory.state, replace(memory, state="cleared", reason=""))


class _Groups:
    """Who is linked to whom by nudges, so that n agents on one task cost n - 1 and not n²/2."""

    def __init__(self, nudged: Iterable[Overlap]) -> None:
        # By kind of overlap and activity, its group. All members of a group share one set.
        self._members: dict[tuple[str, str], set[str]] = {}
        for overlap in nudged:
            self.join(overlap)

    def join(self, overlap: Overlap) -> None:
        for kind in overlap.findings:
            sides = (overlap.earlier.id, overlap.later.id)
            small, large = sorted(
                (self._members.setdefault((kind, s), {s}) for s in sides), key=len
            )
            if small is not large:
                large |= small
                self._members.update(((kind, member), large) for member in small)

    def links(self, overlap: Overlap) -> bool:
        one, other = overlap.earlier.id, overlap.later.id
        return all(other in self._members.get((kind, one), ()) for kind in overlap.findings)


def _held_back(
    overlap: Overlap, memory: Memory, groups: _Groups, cooldown: float, now: float
) -> str:
    """Why no nudge is due; empty if one is."""
    if memory.nudged is None:
        return "grouped" if groups.links(overlap) else ""
    if now - memory.nudged < cooldown:
        return "cooldown"
    news = any(each.changed_materially(memory.told) for each in overlap.findings.values())
    return "" if news else "unchanged"
