"""Works out, with no model, whether changes weaken a project's tests or its check. Pure."""

from dataclasses import dataclass, field

from sentinels.loop.review.model import Edits, Unreadable, Weakness
from sentinels.loop.review.weakened import comparison, languages, suites
from sentinels.loop.review.weakened.suites import Part


@dataclass(frozen=True)
class Verdict:
    found: list[Weakness] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # the files of which nothing is known


def judge(
    edits: Edits, check: str = "", folder: str = ".", *, was_failing: bool = False
) -> Verdict:
    """`check` runs in `folder`, and `was_failing` before the changes."""
    verdict = Verdict()
    paths = [path for path in edits.paths if languages.may_hold_tests(path)]
    edits.old.fetch(paths)
    edits.new.fetch(paths)
    old: list[Part] = []
    new: list[Part] = []
    for path in paths:
        language = languages.language_of(path)
        assert language
        try:
            was, now = (
                suites.parts_of(path, side.read(path), language) for side in (edits.old, edits.new)
            )
        except Unreadable:
            verdict.unread.append(path)
        else:
            old += was
            new += now
    verdict.found.extend(comparison.weaknesses(old, new, lambda a, b: False, values_stand=False))
    return verdict
