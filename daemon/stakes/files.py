"""Reads a file that an agent may swap for a link or a pipe at any moment."""

import hashlib
import os
import stat
from dataclasses import dataclass

from daemon.checkpoints.archive.disk import opened_folder

LARGEST_READ = 2**20


@dataclass(frozen=True)
class Content:
    start: bytes  # all of it, up to LARGEST_READ
    size: int
    digest: str


def read(root: str, path: str) -> Content | None:
    """None for what is no plain file. No link below `root` is followed. Raises OSError."""
    folders, name = os.path.split(path)
    with opened_folder(root, folders) as folder:
        if not stat.S_ISREG(os.lstat(name, dir_fd=folder).st_mode):
            return None
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(name, flags, dir_fd=folder), "rb") as file:
            start = file.read(LARGEST_READ) or b""
            status = os.fstat(file.fileno())
    # The rest of a large file is vouched for by its stamp, which no write leaves as it is.
    rest = f"{status.st_size} {status.st_ctime_ns}" if len(start) == LARGEST_READ else ""
    return Content(start, status.st_size, hashlib.sha256(start + rest.encode()).hexdigest())


def digest(path: str) -> str:
    """Of the file that the path leads to. Empty if there is none that can be read."""
    try:
        content = read(*os.path.split(os.path.realpath(path)))
    except OSError:
        return ""
    return content.digest if content else ""
