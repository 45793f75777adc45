"""Whether an archive holds all that a call would destroy."""

import os
from collections.abc import Iterable

from daemon.base.calls import within
from daemon.checkpoints.archive.database import Archive
from daemon.checkpoints.archive.entries import (
    LEFT_OUT,
    digest_of,
    folders_above,
    inside,
    is_folder,
    is_left_out,
)
from daemon.checkpoints.archive.repository import Repository
from daemon.checkpoints.archive.terms import Needed


def why_unheld(checkout: str, archive: Archive, needed: Iterable[Needed]) -> str:
    """Names the first thing that is left out. Empty if all is held."""
    return first_unheld(checkout, archive, needed)[1]


def first_unheld(
    checkout: str, archive: Archive, needed: Iterable[Needed]
) -> tuple[Needed | None, str]:
    """The first that is not held whole, and why."""
    for one in needed:
        if why := _why_unheld(checkout, archive, one):
            return one, why
    return None, ""


def _why_unheld(checkout: str, archive: Archive, needed: Needed) -> str:
    if needed.commit or needed.staged:
        return _why_git_would_lose(checkout, archive, needed)
    if not within(needed.path, checkout):
        return f"{needed.path} lies outside the project"
    try:
        os.lstat(needed.path)
    except FileNotFoundError:
        return ""
    except OSError:
        return f"{needed.path} cannot be looked at"
    path = needed.path[len(checkout) + 1 :]
    # What git ignores, it also leaves alone. And none of its commands removes its own store.
    spared = ("ignored", "git") if needed.spares_ignored else ()
    for outer in filter(None, (path, *folders_above(path))):
        entry = archive.entry(outer)
        if entry and is_left_out(entry):
            return "" if entry.kind in spared else f"{outer} is {LEFT_OUT[entry.kind]}"
    entry = archive.entry(path)
    if path and entry is None:  # it is there under another spelling, or came a moment ago
        return f"{path} is not in the checkpoint"
    if not path or is_folder(entry):
        for inner, known in archive.below(path, only_left_out=True).items():
            if known.entry.kind not in spared:
                return f"{inner} is {LEFT_OUT[known.entry.kind]}"
    return ""


def _why_git_would_lose(checkout: str, archive: Archive, needed: Needed) -> str:
    repository = _repository_around(needed.path, checkout, archive)
    if repository is None:
        return ""
    if needed.commit:
        added = repository.added_by(needed.commit)
        # A submodule is added under the name of its folder, which git leaves as it is.
        files = (path for path in added if not archive.entry(inside(path, ".git")))
        return why_unheld(checkout, archive, (Needed(f"{checkout}/{path}") for path in files))
    for path, content in repository.only_staged():
        if not archive.has_content(digest_of(content)):
            return f"{path} has a version that is only staged"
    return ""


def _repository_around(path: str, checkout: str, archive: Archive) -> Repository | None:
    folder = os.path.realpath(path)
    if not within(folder, checkout):
        return None
    folder = folder[len(checkout) + 1 :]
    for top in (folder, *folders_above(folder), ""):
        if archive.entry(inside(top, ".git")):
            return Repository(checkout, top, archive)
    return None
