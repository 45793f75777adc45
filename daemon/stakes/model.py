"""What a look at a call is given, and what it finds."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field

from daemon.checkpoints.archive.terms import Place
from daemon.policy.scope import Scope


class NotKnown(Exception):
    """What a step would do cannot be told. Its text is the cause, for the card."""


@dataclass(frozen=True, kw_only=True)
class Setting:
    scope: Scope
    host: str = ""
    checkpoint: Place | None = None  # where the one is that was taken for this call
    why_no_checkpoint: str = ""
    skipped: Collection[str] = ()  # for a second look: the `unchecked` of the first


@dataclass(frozen=True, kw_only=True)
class Seal:
    """What a card vouches for. It is stored with the approval, and holds no text of a file."""

    marks: list[str] = field(default_factory=list)  # a fingerprint for each fact
    files: dict[str, str] = field(default_factory=dict)  # the digests of those that they rest on
    has_checkpoint: bool = False
    # A fingerprint for each step that could not be checked. The card says so, and so an Allow
    # holds for it whatever it would do.
    unchecked: list[str] = field(default_factory=list)

    def dump(self) -> str:
        return json.dumps(vars(self)) if self.marks else ""

    @classmethod
    def parse(cls, text: str) -> "Seal":
        return cls(**json.loads(text))


@dataclass(frozen=True, kw_only=True)
class Findings:
    paragraphs: tuple[str, ...] = ()  # masked
    seal: Seal = field(default_factory=Seal)

    def go_beyond(self, earlier: Seal) -> bool:
        """Whether an Allow that was given on the earlier findings does not cover these."""
        return bool(self.seal.unchecked) or not set(self.seal.marks) <= set(earlier.marks)
