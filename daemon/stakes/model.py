"""What a look at a call is given, and what it finds."""

import json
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


@dataclass(frozen=True, kw_only=True)
class Seal:
    """What a card vouches for. It is stored with the approval, and holds no text of a file."""

    marks: list[str] = field(default_factory=list)  # a fingerprint for each fact
    files: dict[str, str] = field(default_factory=dict)  # the digests of those that they rest on
    has_checkpoint: bool = False
    has_gaps: bool = False  # something could not be checked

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
        has_new_gaps = self.seal.has_gaps and not earlier.has_gaps
        return has_new_gaps or not set(self.seal.marks) <= set(earlier.marks)
