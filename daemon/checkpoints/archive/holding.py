"""Whether an archive holds all that a call would destroy."""

import os
from collections.abc import Iterable

from daemon.base.calls import within
from daemon.checkpoints.archive.database import Archive
from daemon.checkpoints.archive.entries import LEFT_OUT, folders_above, is_folder, is_left_out
from daemon.checkpoints.archive.terms import Needed


def why_unheld(checkout: str, archive: Archive, needed: Iterable[Needed]) -> str:
    """Names the first thing that is left out. Empty if all is held."""
    reasons = (_why_unheld(checkout, archive, one) for one in needed)
    return next(filter(None, reasons), "")


def _why_unheld(checkout: str, archive: Archive, needed: Needed) -> str:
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
