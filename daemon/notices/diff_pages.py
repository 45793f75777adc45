"""A patch as text for a small screen: without git's headers, and in pages."""

import re
from collections.abc import Iterator

from daemon.base.patches import FileDiff
from daemon.base.text import visible, visible_line

PAGE_LINES = 60
PAGE_BYTES = 3000
_LONGEST_PIECE = PAGE_BYTES // 4  # characters; a longer line goes on in the next

_HUNK = re.compile(r"@@ -\S+ \+(\d+)\S* @@(.*)")
# The heading says what these do.
_NOISE = re.compile(
    r"(diff --git|index|---|\+\+\+|(dis)?similarity index|rename|copy|Binary files|old mode) "
    r"|(new|deleted) file mode 100"
)
_MODES = {
    "new mode 100755": "[It is now executable.]",
    "new mode 100644": "[It is no longer executable.]",
    "new file mode 100755": "[It is executable.]",
    "new file mode 120000": "[It is a link.]",
}


def path_end(path: str, longest: int) -> str:
    """On one line. What is cut is the start, since the end tells files apart."""
    name = visible_line(path)
    return name if len(name) <= longest else "…" + name[1 - longest :]


def counts(file: FileDiff) -> str:
    if file.withheld:
        return "(secret)"
    if file.binary:
        return "(binary)"
    return f"+{file.added} -{file.removed}{' or more' if file.cut else ''}"


def heading(file: FileDiff, longest: int = 200) -> str:
    how = {"added": "new", "deleted": "deleted", "modified": "", "renamed": ""}[file.change]
    if file.old_path:
        verb = "was" if file.change == "renamed" else "a copy of"
        how = f"{verb} {path_end(file.old_path, longest)}"
    return f"{path_end(file.path, longest)} {counts(file)}{f' ({how})' if how else ''}"


def lines_of(file: FileDiff) -> Iterator[str]:
    """A line of the file keeps its first sign, so none can pass for a heading."""
    in_header = True
    for line in visible(file.text.replace("\r\n", "␍\n")).removesuffix("\n").split("\n"):
        if hunk := _HUNK.fullmatch(line):
            in_header = False
            if file.change not in ("added", "deleted") or int(hunk[1]) > 1:
                yield f"@ line {max(int(hunk[1]), 1)}{hunk[2]}"
            continue
        in_header = in_header or line.startswith("diff --git ")
        if in_header and line in _MODES:
            yield _MODES[line]
        elif not (in_header and _NOISE.match(line)):
            yield line


def pages(lines: list[str]) -> list[str]:
    """At least one. Nothing is left out."""
    found: list[list[str]] = [[]]
    size = 0
    for line in lines:
        for start in range(0, len(line) or 1, _LONGEST_PIECE):
            piece = ("↪" if start else "") + line[start : start + _LONGEST_PIECE]
            length = len(piece.encode()) + 1
            if found[-1] and (len(found[-1]) == PAGE_LINES or size + length > PAGE_BYTES):
                found.append([])
                size = 0
            found[-1].append(piece)
            size += length
    return ["\n".join(page) for page in found]
