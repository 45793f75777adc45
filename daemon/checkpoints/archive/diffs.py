"""A conversation's changes as a patch in git's format, and the count of its lines."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from daemon.base.patches import WITHHELD
from daemon.checkpoints.archive.comparing import hunks, is_binary
from daemon.checkpoints.archive.database import Archive
from daemon.checkpoints.archive.entries import Entry
from daemon.execution.git import LONGEST_DIFF, shown_diff
from daemon.policy.secrets import is_secret

# Git compares so much in one call.
BATCH_FILES = 1000
BATCH_BYTES = 2**23
_ODD_BYTE = re.compile(rb'[\0-\x1f"\\\x7f]')


class Difference(NamedTuple):
    """Each side is a file, a link, or None."""

    path: str
    old: Entry | None
    new: Entry | None


class Patch(NamedTuple):
    insertions: int
    deletions: int
    text: str


def patch_of(differences: Sequence[Difference], archive: Archive, *, with_text: bool) -> Patch:
    insertions = deletions = 0
    text = bytearray()
    bodies = (
        body for batch in _batches(differences, archive) for body in _bodies(batch, archive.folder)
    )
    for difference, body in zip(differences, bodies, strict=True):
        insertions += (body or b"").count(b"\n+")
        deletions += (body or b"").count(b"\n-")
        if with_text and len(text) <= LONGEST_DIFF:
            text += _section(difference, body)
    return Patch(insertions, deletions, shown_diff(bytes(text)))


def _batches(
    differences: Sequence[Difference], archive: Archive
) -> Iterator[list[tuple[bytes, bytes]]]:
    """The old and the new content of each, read only as they are needed."""
    batch: list[tuple[bytes, bytes]] = []
    size = 0
    for _, *sides in differences:
        old, new = (archive.content(side.digest) if side else b"" for side in sides)
        batch.append((old, new))
        size += len(old) + len(new)
        if len(batch) == BATCH_FILES or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _bodies(contents: Sequence[tuple[bytes, bytes]], folder: str) -> list[bytes | None]:
    """The hunks of each. None for a binary file."""
    bodies: list[bytes | None] = []
    edited: dict[int, tuple[bytes, bytes]] = {}
    for old, new in contents:
        if old == new:
            bodies.append(b"")
        elif is_binary(old) or is_binary(new):
            bodies.append(None)
        elif old and new:
            edited[len(bodies)] = (old, new)
            bodies.append(b"")
        else:
            bodies.append(_whole(old or new, removed=bool(old)))
    compared = hunks(list(edited.values()), context=3, folder=folder)
    for position, body in zip(edited, compared, strict=True):
        bodies[position] = body
    return bodies


def _whole(content: bytes, *, removed: bool) -> bytes:
    """The one hunk of a text that is new or gone. Git need not be asked for that."""
    lines = content.removesuffix(b"\n").split(b"\n")
    ranges, sign = (b"-1,%d +0,0", b"\n-") if removed else (b"-0,0 +1,%d", b"\n+")
    end = b"\n" if content.endswith(b"\n") else b"\n\\ No newline at end of file\n"
    return b"@@ " + ranges % len(lines) + b" @@" + sign + sign.join(lines) + end


def _section(difference: Difference, body: bytes | None) -> bytes:
    path, old, new = difference
    before, after = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    head = b"diff --git %s %s\n" % (before, after)
    if old and new:
        if _mode(old) != _mode(new):
            head += b"old mode %o\nnew mode %o\n" % (_mode(old), _mode(new))
    elif new:
        head += b"new file mode %o\n" % _mode(new)
        before = b"/dev/null"
    elif old:
        head += b"deleted file mode %o\n" % _mode(old)
        after = b"/dev/null"
    if body is None:
        return head + b"Binary files %s and %s differ\n" % (before, after)
    if body and is_secret(path):
        return head + f"{WITHHELD}\n".encode()
    return head + b"--- %s\n+++ %s\n" % (before, after) + body if body else head


def _mode(entry: Entry) -> int:
    return stat.S_IFLNK if entry.kind == "link" else stat.S_IFREG | entry.mode


def _quoted(path: str) -> bytes:
    """So that no name can pass for further lines of the patch."""
    name = os.fsencode(path)
    escaped = _ODD_BYTE.sub(lambda found: b"\\%03o" % found[0][0], name)
    return name if escaped == name else b'"%s"' % escaped
