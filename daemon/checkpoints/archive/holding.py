"""Whether an archive holds all that a call would destroy."""

import os
from collections.abc import Iterable, Iterator

from daemon.base.calls import within
from daemon.checkpoints.archive.database import Archive
from daemon.checkpoints.archive.entries import (
    LEFT_OUT,
    folders_above,
    inside,
    is_folder,
    is_left_out,
)
from daemon.checkpoints.archive.repository import Repository
from daemon.checkpoints.archive.terms import Needed


def why_unheld(checkout: str, archive: Archive, needed: Iterable[Needed]) -> str:
    """Names the first thing that is left out. Empty if all is held."""
    reasons = (_why_unheld(checkout, archive, one) for one in needed)
    return next(filter(None, reasons), "")


def _why_unheld(checkout: str, archive: Archive, needed: Needed) -> str:
    if needed.commit:
        return why_unheld(checkout, archive, _in_the_way_of_commit(checkout, archive, needed))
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


def _in_the_way_of_commit(checkout: str, archive: Archive, needed: Needed) -> Iterator[Needed]:
    folder = os.path.realpath(needed.path)
    if not within(folder, checkout):
        return
    folder = folder[len(checkout) + 1 :]
    for top in (folder, *folders_above(folder), ""):
        if archive.entry(inside(top, ".git")):
            for path in Repository(checkout, top, archive).added_by(needed.commit):
                # A submodule is added under the name of its folder, which git leaves as it is.
                if not archive.entry(inside(path, ".git")):
                    yield Needed(f"{checkout}/{path}")
            return
