"""Weighs each activity's terms and files by how rare they are on its board."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise

from sentinels.overlap.activity import Activity
from sentinels.overlap.terms import Term, issue_numbers, numbers, terms

# Any two long texts share many words, so only the opening of each is read for terms.
_FOCUS_CHARACTERS = 300
_DETAIL_CHARACTERS = 600
_DETAIL_WEIGHT = 0.5
# A smaller board is weighed as if unrelated work filled it up to this size. Otherwise all that two
# activities share on a board of two would be common, and worth nothing.
_SMALLEST_BOARD = 8

_BOOKKEEPING = re.compile(
    r"(^|/)(change(log|s)|history|news|release[-_]?notes)(\.(md|rst|txt))?$"
    r"|[.-]lock(\.json|\.yaml)?$|shrinkwrap\.json$|(^|/)go\.sum$",
    re.IGNORECASE,
)
_TEST = re.compile(r"(?i:(^|[/_.-])(test|spec)s?([/_.-]|$))|(Test|Spec)s?\.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    """An activity made ready for comparing: its terms and files, each with a weight."""

    id: str
    focus: tuple[str, ...]  # term keys, in order
    spellings: dict[str, Term]  # by term key
    terms: dict[str, float]
    terms_norm: float  # the length of `terms` as a vector
    phrases: frozenset[tuple[str, str]]  # term keys that stand side by side, in either order
    files: dict[str, float]
    files_norm: float
    issues: frozenset[str]
    numbers: frozenset[str]  # of the focus


def profiles(activities: Iterable[Activity]) -> list[Profile]:
    """One profile for each id, in order of id. Of two activities with one id the later counts."""
    board = sorted({each.id: each for each in activities}.values(), key=lambda each: each.id)
    texts = [_Text.of(activity) for activity in board]
    term_rarity = _rarity([text.spellings for text in texts])
    file_rarity = _rarity([set(activity.files) for activity in board])
    file_weights = {path: file_role(path) * rarity for path, rarity in file_rarity.items()}
    mentions = Counter(chain.from_iterable(text.issues for text in texts))

    found = []
    for activity, text in zip(board, texts, strict=True):
        weights = {key: _DETAIL_WEIGHT * term_rarity[key] for key in text.detail}
        weights.update((key, term_rarity[key]) for key in text.focus)
        files = {path: file_weights[path] for path in sorted(activity.files)}
        # An issue that many mention in passing is their background, such as an epic.
        issues = text.focus_issues | {issue for issue in text.issues if mentions[issue] <= 2}
        found.append(
            Profile(
                id=activity.id,
                focus=text.focus,
                spellings=text.spellings,
                terms=weights,
                terms_norm=math.hypot(*weights.values()),
                phrases=_phrases(text.focus) | _phrases(text.detail),
                files=files,
                files_norm=math.hypot(*files.values()),
                issues=frozenset(issues),
                numbers=frozenset(numbers(activity.focus[:_FOCUS_CHARACTERS])),
            )
        )
    return found


@lru_cache(maxsize=8192)
def path_terms(path: str) -> frozenset[str]:
    return frozenset(term.key for term in terms(path))


@dataclass(frozen=True, slots=True)
class _Text:
    """The terms and issues of an activity. What is cut from a long focus counts as detail."""

    focus: tuple[str, ...]
    detail: tuple[str, ...]
    spellings: dict[str, Term]
    focus_issues: set[str]
    issues: set[str]

    @classmethod
    def of(cls, activity: Activity) -> _Text:
        focus_text, rest = activity.focus, activity.detail
        if len(focus_text) > _FOCUS_CHARACTERS:
            cut = focus_text.rfind(" ", 0, _FOCUS_CHARACTERS) + 1 or _FOCUS_CHARACTERS
            focus_text, rest = focus_text[:cut], f"{focus_text[cut:]} {rest}"
        rest = rest[:_DETAIL_CHARACTERS]
        focus, detail = terms(focus_text), terms(rest)
        focus_issues = issue_numbers(focus_text)
        return cls(
            focus=tuple([term.key for term in focus]),
            detail=tuple([term.key for term in detail]),
            spellings={term.key: term for term in detail + focus},
            focus_issues=focus_issues,
            issues=focus_issues | issue_numbers(rest),
        )


def _rarity(holdings: Sequence[Iterable[str]]) -> dict[str, float]:
    """Inverse document frequency, scaled so that what at most two activities hold weighs 1."""
    size = max(len(holdings), _SMALLEST_BOARD) + 1
    counts = Counter(chain.from_iterable(holdings))
    return {key: math.log(size / max(count, 2), size / 2) for key, count in counts.items()}


def file_role(path: str) -> float:
    """How much a file says about the purpose of a change."""
    if _BOOKKEEPING.search(path):
        return 0.1
    return 0.5 if _TEST.search(path) else 1.0


def _phrases(keys: Sequence[str]) -> frozenset[tuple[str, str]]:
    return frozenset([(a, b) if a < b else (b, a) for a, b in pairwise(keys) if a != b])
