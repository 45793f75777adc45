"""Reads a checkout without following a link, not even one that is put in its way meanwhile."""

import contextlib
import marshal
import operator
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from daemon.checkpoints.archive.entries import Entry, digest_of

DRAFT = ".nightdesk-undo.tmp"  # an undo writes each file under this name first
AS_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW

_stamp_of = operator.attrgetter("st_mode", "st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")


class Stamp(NamedTuple):
    """What `lstat` says of a path. Nothing can change it and leave all of this the same."""

    mode: int
    size: int
    mtime: int
    ctime: int
    inode: int

    @property
    def identity(self) -> tuple[int, int, int]:
        """The part that neither a new name nor a new mode changes."""
        return self.inode, self.size, self.mtime


def packed(value: object) -> bytes:
    """Plain values as bytes, quickly. Up to version 2, equal values always give equal bytes."""
    return marshal.dumps(value, 2)  # type: ignore[arg-type]


def unpacked_stamp(stamp: bytes) -> Stamp:
    return Stamp(*marshal.loads(stamp))


def stamp_at(path: str) -> tuple[int, ...]:
    """Of what the path leads to. Empty if there is nothing."""
    try:
        return tuple(_stamp_of(os.stat(path)))
    except OSError:
        return ()


def listing(path: str) -> tuple[list[str], list[tuple[int, ...]]]:
    """The names in a folder, and their stamps. A repeated scan spends nearly all its time here."""
    folder = os.open(path, AS_FOLDER)
    try:
        names = os.listdir(folder)
        lstat = os.lstat
        try:
            return names, [_stamp_of(lstat(name, dir_fd=folder)) for name in names]
        except FileNotFoundError:
            stamps = {}
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    stamps[name] = _stamp_of(lstat(name, dir_fd=folder))
            return list(stamps), list(stamps.values())
    finally:
        os.close(folder)


@contextlib.contextmanager
def opened_folder(checkout: str, path: str) -> Iterator[int]:
    folder = os.open(checkout, AS_FOLDER)
    try:
        for name in filter(None, path.split("/")):
            outer, folder = folder, os.open(name, AS_FOLDER, dir_fd=folder)
            os.close(outer)
        yield folder
    finally:
        os.close(folder)


def read(folder: int, name: str, most: int) -> tuple[Entry, bytes]:
    """A path's entry and content, whatever git thinks of it. Raises OSError."""
    status = os.lstat(name, dir_fd=folder)
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISDIR(status.st_mode):
        return Entry("folder", mode), b""
    if stat.S_ISLNK(status.st_mode):
        target = os.fsencode(os.readlink(name, dir_fd=folder))
        return Entry("link", 0, digest_of(target)), target
    if not stat.S_ISREG(status.st_mode):
        return Entry("special"), b""
    if status.st_size <= most:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(name, flags, dir_fd=folder), "rb") as file:
            content = file.read(status.st_size + 1) or b""
            if len(content) > status.st_size:  # it is being written
                content += file.read(most + 1 - len(content))
        if len(content) <= most:
            return Entry("file", mode, digest_of(content)), content
    return left_out("large", Stamp(*_stamp_of(status))), b""


def look(checkout: str, path: str, most: int) -> Entry | None:
    """The entry that a path would have now, were it not ignored."""
    folder, _, name = path.rpartition("/")
    try:
        with opened_folder(checkout, folder) as opened:
            return read(opened, name, most)[0]
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return Entry("unreadable")


def left_out(kind: str, stamp: Stamp) -> Entry:
    """Of a folder that is left out, only its being there is recorded."""
    if stat.S_ISDIR(stamp.mode):
        return Entry(kind, stat.S_IMODE(stamp.mode))
    return Entry(kind, stat.S_IMODE(stamp.mode), packed((stamp.size, stamp.mtime)))
