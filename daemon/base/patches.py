"""Splits a patch in git's format by file."""

import re
from dataclasses import dataclass, replace
from typing import Literal

CUT = "[The rest is left out: the limit is 1 MiB.]"
WITHHELD = "[A file of this name holds secrets, and its lines are not shown.]"

# A line of a file's content begins with a space, + or -, and git quotes a name with a line break.
# So neither can imitate any of these, as long as only "\n" ends a line.
_FILE = re.compile(r"^diff --git ", re.MULTILINE)
_RENAME = re.compile(r"^(rename|copy) from (.*)\n\1 to (.*)$", re.MULTILINE)

Change = Literal["added", "modified", "deleted", "renamed"]


@dataclass(frozen=True, kw_only=True)
class FileDiff:
    path: str  # as it is named, so show it through `visible`, and on one line
    change: Change
    old_path: str = ""  # of one that is renamed or copied
    added: int = 0
    removed: int = 0
    binary: bool = False
    withheld: bool = False  # it holds secrets, so its lines are neither shown nor counted
    cut: bool = False  # the patch stops within it, so its counts may be too low
    text: str = ""  # its part of the patch, with the header


def is_cut(patch: str) -> bool:
    """Whether lines, and perhaps whole files, are missing."""
    return f"\n{CUT}\n" in patch


def by_file(patch: str) -> list[FileDiff]:
    """In the patch's order. A path that has several parts there has one entry."""
    files: dict[str, FileDiff] = {}
    for part in _FILE.split(patch)[1:]:
        file = _read(part)
        files[file.path] = _joined(files[file.path], file) if file.path in files else file
    return list(files.values())


def _read(part: str) -> FileDiff:
    header, _, hunks = part.partition("\n@@")
    change: Change = "modified"
    old_path = ""
    if moved := _RENAME.search(header):
        change = "renamed" if moved[1] == "rename" else "added"
        old_path, path = _unquoted(moved[2]), _unquoted(moved[3])
    else:
        path = _named_twice(header.partition("\n")[0])
    if "\nnew file mode " in header:
        change = "added"
    elif "\ndeleted file mode " in header:
        change = "deleted"
    return FileDiff(
        path=path,
        change=change,
        old_path=old_path,
        added=hunks.count("\n+"),
        removed=hunks.count("\n-"),
        binary="\nBinary files " in header or "\nGIT binary patch" in header,
        withheld=f"\n{WITHHELD}" in header,
        cut=is_cut(part),
        text=f"diff --git {part}",
    )


def _named_twice(names: str) -> str:
    """The path in `a/PATH b/PATH`. It may hold spaces, so only the middle tells where it ends."""
    middle = len(names) // 2
    old, new = _unquoted(names[:middle]), _unquoted(names[middle + 1 :])
    if old == new:  # the owner has set diff.noprefix
        return new
    # The two differ where masking has changed one, or the patch is cut before the rename's lines.
    return new[2:] if old[2:] == new[2:] else names


def _unquoted(name: str) -> str:
    if not (name.startswith('"') and name.endswith('"')):
        return name
    letter_a_byte = name[1:-1].encode().decode("unicode_escape", "ignore")
    return letter_a_byte.encode("latin-1", "replace").decode(errors="backslashreplace")


def _joined(first: FileDiff, then: FileDiff) -> FileDiff:
    change = first.change
    if then.change == "deleted":
        change = "deleted"
    elif first.change == "deleted":
        change = "modified"
    return replace(
        first,
        change=change,
        added=first.added + then.added,
        removed=first.removed + then.removed,
        binary=first.binary or then.binary,
        withheld=first.withheld or then.withheld,
        cut=first.cut or then.cut,
        text=first.text + then.text,
    )
