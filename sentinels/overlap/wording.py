"""An overlap in words, for the owner and for the later agent."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

from daemon.base.comparing import Likeness
from daemon.base.text import shorten
from daemon.plugin import Button, Finding
from sentinels.overlap.board import Overlap, Side

_TITLES = {
    "same-file": "are editing the same file",
    "conflict": "hold changes that will conflict",
    "same-work": "may be doing the same work",
}


def finding(overlap: Overlap, now: float) -> Finding:
    earlier = overlap.earlier
    later = overlap.later
    what = _TITLES[next(iter(overlap.findings))]
    evidence = "\n".join(_evidence(overlap))
    # The later agent is the one to tell, if it can still be reached.
    told, other = (later, earlier) if later.live and later.conversation else (earlier, later)
    return Finding(
        key=f"{overlap.key}@{now}",
        subject=overlap.key,
        title=f"{_name(earlier)} and {_name(later)} {what}",
        text=f"{_describe(earlier)}\n{_describe(later)}\n{evidence}",
        buttons=(Button("Mute this pair", "mute", overlap.key),),
        conversation=told.conversation if told.live else None,
        tell_agent=f"You and another agent {what}.\nThe other is {_describe(other)}\n{evidence}\n"
        "Check what it has done before you go on, do not undo its changes, and mention this "
        "overlap to your owner.",
        detail=facts(overlap),
    )


def likeness(overlap: Overlap) -> Likeness:
    """The earlier side, as the later one is to hear of it."""
    other = overlap.earlier
    evidence = "\n".join(_evidence(overlap))
    return Likeness(other=other.id, description=_describe(other), evidence=evidence)


class Facts(TypedDict):
    """The fields of a `PairEvent`."""

    pair: tuple[str, ...]
    findings: tuple[str, ...]
    evidence: tuple[str, ...]


def facts(overlap: Overlap) -> Facts:
    return Facts(
        pair=(overlap.earlier.id, overlap.later.id),
        findings=tuple(overlap.findings),
        evidence=tuple(sorted(overlap.signature)[:50]),
    )


def _name(side: Side) -> str:
    return f"{side.label} ({side.id})" if side.kind == "conversation" else side.label


def _describe(side: Side) -> str:
    branch = f" on {side.branch}" if side.branch else ""
    focus = shorten(" ".join(side.activity.focus.split()), 200) or "no stated focus"
    return f"{_name(side)}{branch}{'' if side.live else ', ended'}: {focus}"


def _evidence(overlap: Overlap) -> Iterator[str]:
    for kind, found in overlap.findings.items():
        if kind == "same-file":
            yield f"Both have uncommitted edits in {_some(found.files)}"
        elif kind == "conflict":
            yield f"A trial merge fails in {_some(found.files) or 'the layout of their folders'}"
        else:
            shared = (found.issues, found.identifiers, found.terms, found.files)
            yield f"In common: {'; '.join(_some(items) for items in shared if items)}"


def _some(items: Sequence[str], most: int = 6) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(shorten(item, 120) for item in items[:most]) + more
