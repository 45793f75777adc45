"""What the same-work detector takes and what it gives."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Activity:
    """One piece of work. Paths are relative to the root of its checkout."""

    id: str
    focus: str = ""
    detail: str = ""
    files: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """What two activities have in common, each list with its most telling item first."""

    terms: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    issues: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    # All of the above, free of spelling and ranking: the part to store for a later comparison.
    signature: tuple[str, ...] = ()

    def changed_materially(self, earlier_signature: Iterable[str]) -> bool:
        """Whether there is a new issue, or more than half of the evidence is new.

        Evidence that only shrank is no news to someone who was told all of it.
        """
        new = set(self.signature).difference(earlier_signature)
        return not new.isdisjoint(self.issues) or 2 * len(new) > len(self.signature)


@dataclass(frozen=True, slots=True, kw_only=True)
class SameWork:
    """Two activities that pursue the same thing; `first` is the lesser id."""

    first: str
    second: str
    score: float  # from 0.5, just enough to report, up to 1; a ranking, not a probability
    evidence: Evidence
