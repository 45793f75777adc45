"""What is known of one path at one moment, and a change from one such entry to the next."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from daemon.checkpoints.model import How

# The kinds of entry that an archive does not hold, each as the end of "It is …".
LEFT_OUT = {
    "ignored": "ignored by git",
    "large": "larger than `max_file_size`",
    "no-room": "past the room that one checkout may take",
    "too-many": "past the number of files that one checkout may have",
    "unreadable": "not readable",
    "special": "a pipe, a socket or a device",
    "private": "nightdesk's own",
    "git": "git's own store",
    "moved": "at a path that no checkpoint holds",
}


class Entry(NamedTuple):
    """A path that does not exist has None for its entry."""

    kind: str  # file, link, folder, or one of LEFT_OUT
    mode: int = 0
    # Names the content of a file, the target of a link, or where a repository's HEAD is. Of a
    # file that is left out it names nothing, and only differs once the file has been written.
    digest: bytes = b""


# In the history, one side of a move between a path that is held and one that is left out.
MOVED = Entry("moved")


class Change(NamedTuple):
    """One path that a scan found changed. It happened after `since`, and by `moment`."""

    path: str
    since: int
    moment: int
    old: Entry | None
    new: Entry | None
    written: int = 0  # when, by the file's own stamp; 0 if it has none
    # If an undo made it: the moments of this path's changes that it took back, or the moment
    # that it went back to.
    reverts: tuple[int, ...] = ()
    back_to: int = 0

    @property
    def is_undo(self) -> bool:
        return bool(self.reverts or self.back_to)


class Step(NamedTuple):
    """What an undo makes of one path. For `reverts` and `back_to`, see `Change`."""

    present: Entry | None
    target: Entry | None
    reverts: tuple[int, ...] = ()
    back_to: int = 0


def digest_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def has_content(entry: Entry | None) -> bool:
    return entry is not None and entry.kind in ("file", "link")


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "folder"


def is_left_out(entry: Entry | None) -> bool:
    return entry is not None and entry.kind in LEFT_OUT


def how(*, was: bool, is_now: bool) -> How:
    if was and is_now:
        return "modified"
    return "deleted" if was else "added"


def inside(folder: str, name: str) -> str:
    """Paths are relative to the checkout, whose own path is empty."""
    return f"{folder}/{name}" if folder else name


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]


def folders_above(path: str) -> Iterator[str]:
    """From the nearest outwards, without the checkout itself."""
    while path := parent_of(path):
        yield path
