"""Takes one edit out of a text that has been edited again since.

Git's own merge refuses edits to neighbouring lines. Here only the same lines are a conflict.
"""

import re
from typing import NamedTuple

from daemon.checkpoints.archive.comparing import hunks, is_binary

_RANGES = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_LINE = re.compile(rb"[^\n]*\n")


class Edit(NamedTuple):
    """Puts `lines` in the place of those from `start` up to `end`."""

    start: int
    end: int
    lines: tuple[bytes, ...]


def without_edit(present: bytes, *, before: bytes, after: bytes, folder: str) -> bytes | None:
    """The present text, less the step from `before` to `after`. None if that cannot be had."""
    texts = (present, before, after)
    if any(map(is_binary, texts)):
        return None
    # A last line that lacks its newline would count as changed by whoever adds one below it.
    present_is_open, before_is_open, after_is_open = map(_lacks_newline, texts)
    present, before, after = (text + b"\n" if _lacks_newline(text) else text for text in texts)
    back, onward = hunks([(after, before), (after, present)], context=0, folder=folder)
    merged = apply_both(_LINE.findall(after), _edits(back, before), _edits(onward, present))
    if merged is None:
        return None
    is_open = before_is_open if present_is_open == after_is_open else present_is_open
    return merged.removesuffix(b"\n") if is_open else merged


def apply_both(lines: list[bytes], ours: list[Edit], theirs: list[Edit]) -> bytes | None:
    """None if two edits touch the same line, or add different lines at the same place."""
    merged: list[bytes] = []
    previous = Edit(-1, 0, ())
    for edit in sorted({*ours, *theirs}):
        if edit.start < previous.end or edit[:2] == previous[:2]:
            return None
        merged += lines[previous.end : edit.start]
        merged += edit.lines
        previous = edit
    return b"".join(merged + lines[previous.end :])


def _lacks_newline(text: bytes) -> bool:
    return text[-1:] not in (b"", b"\n")


def _edits(patch: bytes, result: bytes) -> list[Edit]:
    lines = _LINE.findall(result)
    edits = []
    for old_line, old_count, new_line, new_count in _RANGES.findall(patch):
        start, end = _bounds(old_line, old_count)
        edits.append(Edit(start, end, tuple(lines[slice(*_bounds(new_line, new_count))])))
    return edits


def _bounds(line: bytes, count: bytes) -> tuple[int, int]:
    """Lines count from 1, a missing count is 1, and an empty range names the line before it."""
    length = int(count or 1)
    start = int(line) - 1 if length else int(line)
    return start, start + length
