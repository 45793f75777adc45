"""Looks at a worktree's files, any of which may be a link or a pipe."""

import contextlib
import hashlib
import os
import stat

from daemon.base.errors import Refusal

ABSENT = "absent"
LARGEST_HASHED = 2**20


def look(root: str, path: str) -> os.stat_result | None:
    """None if nothing is there, or only by way of a link. Raises OSError if that is not known."""
    whole = os.path.join(root, path.rstrip("/"))
    folder = os.path.dirname(whole)
    if not whole.startswith(f"{root}/") or os.path.realpath(folder) != folder:
        return None
    try:
        return os.lstat(whole)
    except (FileNotFoundError, NotADirectoryError):
        return None


def is_folder(root: str, path: str) -> bool:
    with contextlib.suppress(OSError):
        found = look(root, path)
        return found is not None and stat.S_ISDIR(found.st_mode)
    return False


def is_file(root: str, path: str) -> bool:
    """A link counts as one."""
    return bool(look(root, path)) and not is_folder(root, path)


def read(root: str, path: str, limit: int) -> bytes:
    """Raises Refusal unless it is a plain file of at most `limit` bytes, or OSError."""
    *folders, name = path.split("/")
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with contextlib.ExitStack() as opened:
        # Step by step, since in mid-turn the run can swap any folder for a link.
        descriptor = os.open(root, flags)
        opened.callback(os.close, descriptor)
        for step in (*folders, name):
            descriptor = os.open(step, flags, dir_fd=descriptor)
            opened.callback(os.close, descriptor)
        found = os.fstat(descriptor)
        if ".." in folders or not stat.S_ISREG(found.st_mode) or found.st_size > limit:
            raise Refusal(f"{path} is no plain file, or too large")
        with open(descriptor, "rb", closefd=False) as file:
            return file.read(found.st_size)


def mark(root: str, path: str, *, by_content: bool = False) -> str:
    """A value that changes with the file. One `by_content` outlasts a stash and its return."""
    with contextlib.suppress(OSError, Refusal):
        if by_content:
            return "#" + hashlib.sha256(read(root, path, LARGEST_HASHED)).hexdigest()
    with contextlib.suppress(OSError):
        if found := look(root, path):
            return f"{found.st_size}@{found.st_mtime_ns}"
    return ABSENT


def is_unchanged(root: str, path: str, earlier: str) -> bool:
    return mark(root, path, by_content=earlier.startswith("#")) == earlier
