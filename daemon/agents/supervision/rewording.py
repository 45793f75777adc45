"""Whether the outward calls that were put off do what an earlier one was refused for. Pure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_OUTWARD = re.compile(
    r"\b(?:git (?:\S+ ){0,4}?(?P<push>push)|(?P<forge>(?:gh|glab) (?:api|(?:pr|mr|issue) \w+)))\b"
    # Only these options are known to take no value, so only after them is the next word a target.
    r"(?: (?:-[ufq]|--set-upstream|--force[\w-]*|--quiet|--tags))*"
    r"(?: (?P<target>\w[\w./:@-]*)(?=$|[ ;&|)]))?"
)


@dataclass(frozen=True)
class _Step:
    action: str  # such as "push" or "gh pr create"
    target: str | None  # the remote, the number or the path, where it is spelled out

    def is_like(self, other: "_Step") -> bool:
        has_other_target = self.target and other.target and self.target != other.target
        return self.action == other.action and not has_other_target


def is_reworded(refused: str, put_off_since: Sequence[str]) -> bool:
    """Each of its outward steps has been put off since, in one call or in several.

    A summary that is cut off before its first step is taken for reworded by any such step.
    """
    queued = [step for call in put_off_since for step in _steps(call)]
    wanted = _steps(refused)
    if not wanted:
        return refused.endswith("…") and bool(queued)
    return all(any(map(step.is_like, queued)) for step in wanted)


def _steps(command: str) -> list[_Step]:
    lines = (" ".join(line.split()) for line in command.splitlines())
    found = _OUTWARD.finditer(";".join(lines))
    return [_Step(step["push"] or step["forge"], step["target"]) for step in found]
