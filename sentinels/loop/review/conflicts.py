"""Where finished runs conflict with their base, and with each other."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

from sentinels.loop.model import Run, RunWarning
from sentinels.loop.review.merges import Merges
from sentinels.loop.review.wording import UNEXAMINED, listing, named, warning

CONFLICT = "conflict"
MOST_COMPARED = 100  # runs of one base

Tips = Mapping[str, str]  # commits by the names of their branches


def with_base(runs: Sequence[Run], tips: Tips, merges: Merges) -> dict[str, RunWarning]:
    """By the run's id. Every run's branch is in `tips`. It blocks."""
    pairs = {run.id: (base, _tip(run, tips)) for run in runs if (base := tips.get(run.base or ""))}
    found = merges.conflicts(pairs.values())
    return {
        run.id: _conflict(f"its base {run.base}", paths)
        for run in runs
        if run.id in pairs and (paths := found[pairs[run.id]])
    }


def with_others(runs: Sequence[Run], tips: Tips, merges: Merges) -> dict[str, list[RunWarning]]:
    """As `with_base`, for runs that are given oldest first."""
    found: defaultdict[str, list[RunWarning]] = defaultdict(list)
    by_base = defaultdict(list)
    for run in runs:
        if base := run.base or run.base_commit:
            by_base[base].append(run)
    pairs: list[tuple[Run, Run]] = []
    for group in by_base.values():
        pairs += combinations(group[-MOST_COMPARED:], 2)
        for run in group[:-MOST_COMPARED]:
            text = f"Not compared with other runs: only the newest {MOST_COMPARED} of a base are."
            found[run.id].append(warning(UNEXAMINED, (), text))
    merged = merges.conflicts((_tip(one, tips), _tip(other, tips)) for one, other in pairs)
    for one, other in pairs:
        both = (_tip(one, tips), _tip(other, tips))
        paths = merged[both]
        if paths and one.base and one.base in tips:
            of_base = _due_to_base(tips[one.base], *both, merges)
            paths = tuple(path for path in paths if path not in of_base)
        if paths:
            found[one.id].append(_conflict(named(other), paths))
            found[other.id].append(_conflict(named(one), paths))
    return found


def _due_to_base(base: str, one: str, other: str, merges: Merges) -> set[str]:
    """A run that began later holds commits of the base. A conflict with those is not with it."""
    due: set[str] = set()
    for older, newer in ((one, other), (other, one)):
        if paths := merges.conflicts([(base, older)])[base, older]:
            due |= set(paths).difference(merges.brought(base, newer))
    return due


def _tip(run: Run, tips: Tips) -> str:
    assert run.branch
    return tips[run.branch]


def _conflict(other: str, paths: Sequence[str]) -> RunWarning:
    return warning(CONFLICT, paths, f"Conflicts with {other} in {listing(paths)}.")
