"""Finds activities that pursue the same thing. Pure; `docs/overlap.md` has the method."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import NamedTuple

from sentinels.overlap.activity import Activity, Evidence, SameWork
from sentinels.overlap.candidates import candidates
from sentinels.overlap.profiles import Profile, path_terms, profiles

_SAME_TEXT = 0.6  # cosine
_FEWEST_WORDS = 2
_BLANK_TERMS = 4  # the most that a blank in a template is taken to hold


class Signals(NamedTuple):
    """How far two activities that share a file agree."""

    files: float  # root of the cosine of their files
    rarest_file: float
    terms: float  # log of the weight of shared terms that the shared paths do not explain
    phrases: float  # log of the number of such terms that stand side by side in both


@dataclass(frozen=True, slots=True)
class Model:
    """A logistic model over the signals. A pair whose margin is not negative is reported."""

    weights: Signals
    threshold: float

    def margin(self, signals: Signals) -> float:
        return sum(w * s for w, s in zip(self.weights, signals, strict=True)) - self.threshold


# As fitted and printed by `tests/bench/overlap.py`.
MODEL = Model(Signals(files=3.25, rarest_file=1.2, terms=1.65, phrases=0.87), threshold=5.56)


@dataclass(frozen=True, slots=True)
class Comparison:
    """All that is known of a pair before a model is applied."""

    first: Profile
    second: Profile
    settled: float  # a score if the issue or the text settles it, else 0
    signals: Signals | None  # None unless they share both a file and a term

    def score(self, model: Model) -> float:
        if self.signals is None:
            return self.settled
        # The logistic function, in a form that cannot overflow.
        modelled = (1 + math.tanh(model.margin(self.signals) / 2)) / 2
        return max(self.settled, modelled)


def find_same_work(activities: Iterable[Activity], model: Model = MODEL) -> list[SameWork]:
    """The pairs among one project's activities that pursue the same thing, best first."""
    found = [
        SameWork(
            first=pair.first.id,
            second=pair.second.id,
            score=round(score, 3),
            evidence=_evidence(pair.first, pair.second),
        )
        for pair in compare(activities)
        if (score := pair.score(model)) >= 0.5
    ]
    return sorted(found, key=lambda pair: -pair.score)


def compare(activities: Iterable[Activity]) -> Iterator[Comparison]:
    """Measures the pairs that have a term or an issue in common."""
    for a, b in candidates(profiles(activities)):
        shared = {key: weight * b.terms[key] for key, weight in a.terms.items() if key in b.terms}
        settled = 1.0 if _same_issue(a, b) else _same_text(a, b, shared)
        if settled or shared:
            yield Comparison(a, b, settled, _signals(a, b, shared))


def _signals(a: Profile, b: Profile, shared: Mapping[str, float]) -> Signals | None:
    files = {path: weight for path, weight in a.files.items() if path in b.files}
    if not files or not shared:
        return None
    explained = _explained(files)
    return Signals(
        files=math.hypot(*files.values()) / math.sqrt(a.files_norm * b.files_norm),
        rarest_file=max(files.values()),
        terms=math.log1p(sum(weight for key, weight in shared.items() if key not in explained)),
        phrases=math.log1p(sum(not explained.issuperset(each) for each in a.phrases & b.phrases)),
    )


def _same_issue(a: Profile, b: Profile) -> bool:
    return not a.issues.isdisjoint(b.issues) and not _each_has_its_own(a.issues, b.issues)


def _same_text(a: Profile, b: Profile, shared: Mapping[str, float]) -> float:
    """The likeness of two texts if that alone is convincing, else 0."""
    if not shared:
        return 0.0
    likeness = min(1.0, sum(shared.values()) / (a.terms_norm * b.terms_norm))
    same_focus = set(a.focus) == set(b.focus)
    if same_focus and _is_specific(a, set(a.focus)):
        # One of the two may have a long plan by now, which must not drown an identical focus.
        likeness = max(likeness, _SAME_TEXT)
    if likeness < _SAME_TEXT or _are_siblings(a, b):
        return 0.0
    if not (a.files and b.files):
        return likeness if _is_specific(a, shared) else 0.0
    # With files on both sides there is better evidence, which only an identical focus overrules.
    beyond_paths = set(a.focus) - _explained(a.files.keys() & b.files.keys())
    return likeness if same_focus and _is_specific(a, beyond_paths) else 0.0


def _explained(shared_files: Iterable[str]) -> frozenset[str]:
    """Everyone who edits parser.py says "parser": that is the file again, not more evidence."""
    return frozenset[str]().union(*map(path_terms, shared_files))


def _is_specific(profile: Profile, keys: Iterable[str]) -> bool:
    found = [profile.spellings[key] for key in keys]
    return sum(term.words for term in found) >= _FEWEST_WORDS


def _are_siblings(a: Profile, b: Profile) -> bool:
    """Whether the focuses are one template filled in two ways, as when work is shared out."""
    if _each_has_its_own(a.numbers, b.numbers) or _each_has_its_own(a.issues, b.issues):
        return True
    only_a, only_b = set(a.focus).difference(b.terms), set(b.focus).difference(a.terms)
    if not (0 < len(only_a) <= _BLANK_TERMS and 0 < len(only_b) <= _BLANK_TERMS):
        return False
    template_a = [key for key in a.focus if key not in only_a]
    template_b = [key for key in b.focus if key not in only_b]
    return template_a == template_b


def _each_has_its_own(a: Set[str], b: Set[str]) -> bool:
    return not (a <= b or b <= a)


def _evidence(a: Profile, b: Profile) -> Evidence:
    keys = sorted(
        (key for key in a.terms if key in b.terms), key=lambda k: -a.terms[k] * b.terms[k]
    )
    found = [a.spellings[key] for key in keys]
    issues = sorted(a.issues & b.issues)
    files = sorted((path for path in a.files if path in b.files), key=lambda path: -a.files[path])
    return Evidence(
        terms=tuple([term.written for term in found if not term.is_identifier]),
        identifiers=tuple([term.written for term in found if term.is_identifier]),
        issues=tuple(issues),
        files=tuple(files),
        signature=tuple(sorted([*keys, *issues, *(f"./{path}" for path in files)])),
    )
