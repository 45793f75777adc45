"""Asks git whether the changes in separate checkouts of one repository will conflict."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

from sentinels.overlap.git import GitError
from sentinels.overlap.snapshot import Snapshot, take_snapshot


class Outcome(StrEnum):
    CLEAN = "clean"
    CONFLICT = "conflict"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialMerge:
    first: Path
    second: Path
    outcome: Outcome
    files: tuple[str, ...] = ()  # those in conflict, relative to the root
    reason: str = ""  # why the outcome is unknown


def find_collisions(checkouts: Iterable[Path]) -> list[TrialMerge]:
    """Merges every pair of checkouts on trial, with their uncommitted and untracked changes.

    Gives one result for each pair of distinct paths, in the order given. Blocks; a failure is an
    unknown outcome for the pairs that it concerns, never an exception.
    """
    paths = list(dict.fromkeys(checkouts))
    pairs = list(combinations(paths, 2))
    if not pairs:
        return []
    try:
        with TemporaryDirectory(prefix="nightdesk-overlap-", ignore_cleanup_errors=True) as name:
            snapshots = _snapshots(paths, Path(name).resolve())
            return [_try_merge(a, b, snapshots[a], snapshots[b]) for a, b in pairs]
    except OSError as error:
        return [_unknown(a, b, error) for a, b in pairs]


def _snapshots(paths: list[Path], scratch: Path) -> dict[Path, Snapshot | Exception]:
    taken: dict[Path, Snapshot | Exception] = {}
    for number, path in enumerate(paths):
        try:
            taken[path] = take_snapshot(path, scratch / str(number), scratch / "objects")
        except (GitError, OSError) as error:
            taken[path] = error
    return taken


def _try_merge(
    first: Path, second: Path, ours: Snapshot | Exception, theirs: Snapshot | Exception
) -> TrialMerge:
    if isinstance(ours, Exception):
        return _unknown(first, second, ours)
    if isinstance(theirs, Exception):
        return _unknown(first, second, theirs)
    if ours.scratch.root == theirs.scratch.root:
        # Two snapshots of one checkout differ only by what was typed between them.
        return TrialMerge(first=first, second=second, outcome=Outcome.CLEAN)
    try:
        files = _conflicts(ours, theirs)
    except (GitError, OSError) as error:
        return _unknown(first, second, error)
    outcome = Outcome.CLEAN if files is None else Outcome.CONFLICT
    return TrialMerge(first=first, second=second, outcome=outcome, files=files or ())


def _conflicts(ours: Snapshot, theirs: Snapshot) -> tuple[str, ...] | None:
    """The files in conflict, or None for a clean merge. A conflict need not name a file."""
    (ours.scratch.git_dir / "shallow").write_text(ours.shallow + theirs.shallow, encoding="ascii")
    merge = ("merge-tree", "--write-tree", "--name-only", "-z", ours.commit, theirs.commit)
    # Status 1 stands for a conflict, but also for some failures, which print no tree.
    tree, *rest = ours.scratch.git(*merge, ok=(0, 1)).split("\0")
    if not tree or not rest:
        raise GitError("git merge-tree gave no result")
    # Only a conflict is followed by a list of files, an empty field and messages.
    if rest == [""]:
        return None
    # Git sets a file aside as `name~commit` when the other side put a directory in its place.
    names = rest[: rest.index("")]
    aside = {n.removesuffix(f"~{ours.commit}").removesuffix(f"~{theirs.commit}") for n in names}
    return tuple(sorted(aside))


def _unknown(first: Path, second: Path, error: Exception) -> TrialMerge:
    return TrialMerge(first=first, second=second, outcome=Outcome.UNKNOWN, reason=str(error))
