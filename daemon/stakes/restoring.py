"""Counts the files that a call would take, and says which of them could be brought back."""

import contextlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from daemon.base.calls import within
from daemon.base.git_files import checkout_around
from daemon.base.text import count
from daemon.checkpoints.archive.database import open_archive
from daemon.checkpoints.archive.entries import LEFT_OUT, folders_above, has_content, is_left_out
from daemon.stakes.ground import Ground
from daemon.stakes.model import NotKnown
from daemon.stakes.steps import overlaps
from daemon.stakes.wording import first_of, one_line, size

MOST_ENTRIES = 10_000
MOST_REPOSITORIES = 5

# What git will still have of a file afterwards.
ByGit = Literal["staged", "committed", "never"]

_CHECKPOINT = "from the checkpoint"
_GIT = "from git"
_CAUSES = LEFT_OUT | {"large": "too large for a checkpoint"}


@dataclass
class Taken:
    sizes: dict[str, int]  # by path
    roots: list[str]  # what the command names
    is_whole: bool = True


def gather(roots: Iterable[str], ground: Ground) -> Taken:
    """These paths, and all that lies in those that are folders. No link is followed."""
    taken = Taken({}, list(dict.fromkeys(roots)))
    pending = list(taken.roots)
    for position, path in enumerate(pending):  # level by level, as the list grows
        if position >= MOST_ENTRIES:
            taken.is_whole = False
            break
        ground.time_left()
        try:
            status = os.lstat(path)
            if not stat.S_ISDIR(status.st_mode):
                taken.sizes[path] = status.st_size
                continue
            with os.scandir(path) as entries:
                room = range(MOST_ENTRIES + 1 - len(pending))
                pending += sorted(entry.path for _, entry in zip(room, entries, strict=False))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            taken.is_whole = False
    return taken


def account(verb: str, taken: Taken, ground: Ground, *, by_git: ByGit) -> str:
    """Such as "Deletes 2 files (3.1 kB): a, b", and a line for each fate that they have."""
    paths = list(taken.sizes)
    names = first_of([ground.shown(path) for path in paths])
    at_least = "" if taken.is_whole else "at least "
    total = size(sum(taken.sizes.values()))
    lines = [f"{verb} {at_least}{count(len(paths), 'file')} ({at_least}{total}): {names}"]
    if ground.scope.in_cell:
        lines.append("No checkpoint is taken in a sandbox. Whether git has them is not known.")
        return "\n".join(lines)
    fates = dict(zip(paths, _in_checkpoint(paths, ground), strict=True))
    unheld = [path for path in paths if fates[path] != _CHECKPOINT]
    if by_git != "never" and unheld:
        fates |= dict.fromkeys(_kept_by_git(unheld, taken.roots, ground, by_git), _GIT)
    groups: dict[str, list[str]] = defaultdict(list)
    for path, fate in fates.items():
        groups[fate].append(ground.shown(path))
    for fate, group in sorted(groups.items(), key=lambda pair: pair[0] in (_CHECKPOINT, _GIT)):
        is_all = len(groups) == 1 and taken.is_whole
        which = ("It" if len(group) == 1 else "They") if is_all else f"{len(group):,} of them"
        if fate in (_CHECKPOINT, _GIT):
            lines.append(f"{which} can be restored {fate}.")
        else:
            is_for_lack = fate == one_line(ground.setting.why_no_checkpoint, 200)
            # The words for the lack of a checkpoint may differ from one look to the next.
            ground.vouch("cannot be restored", "" if is_for_lack else fate)
            named = f": {first_of(group)}" if len(groups) > 1 else "."
            lines.append(f"⚠️ {which} cannot be restored ({fate}){named}")
    if not taken.is_whole:
        ground.vouch("not all were looked at")
        lines.append("⚠️ Not all could be looked at. Whether the rest can be restored is not known.")
    return "\n".join(lines)


def _in_checkpoint(paths: list[str], ground: Ground) -> list[str]:
    """For each path `_CHECKPOINT`, or why that does not hold it."""
    place, project = ground.setting.checkpoint, ground.scope.project
    with contextlib.ExitStack() as stack:
        entry = cache(stack.enter_context(open_archive(place.folder)).entry) if place else None

        def fate(path: str) -> str:
            if not within(path, project):
                return "outside the project"
            if entry is None:
                return one_line(ground.setting.why_no_checkpoint, 200)
            name = ground.scope.relative(path)
            for outer in (*list(folders_above(name))[::-1], name):
                if (found := entry(outer)) and is_left_out(found):
                    return _CAUSES[found.kind]
            return _CHECKPOINT if has_content(entry(name)) else "not in the checkpoint"

        return list(map(fate, paths))


def _kept_by_git(
    paths: list[str], roots: list[str], ground: Ground, by_git: ByGit
) -> Iterator[str]:
    """Those that git has as they are, in a repository that is not itself deleted."""
    checkout_of = cache(checkout_around)
    by_checkout: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        by_checkout[checkout_of(os.path.dirname(path)) or ""].append(path)
    kept = [
        checkout
        for checkout in filter(None, by_checkout)
        if not any(overlaps(f"{checkout}/.git", root) for root in roots)
    ]
    if len(kept) > MOST_REPOSITORIES:
        raise NotKnown("it reaches into too many repositories")
    for checkout in kept:
        git = ground.git_in(checkout)
        if git.root:
            # Any letter but H means that git does not look whether the file has changed.
            listing = git("ls-files", "-z", "-v").split("\0")
            tracked = {f"{git.root}/{entry[2:]}" for entry in listing if entry[:1] == "H"}
            changed = git.changed().items()
            unkept = {path for path, letters in changed if letters[1] != " " or by_git != "staged"}
            yield from tracked.intersection(by_checkout[checkout]) - unkept
