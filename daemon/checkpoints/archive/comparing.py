"""Has git compare texts, many at a time. It sees only copies, outside any repository."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from daemon.base.errors import Refusal
from daemon.execution.git import BLANK, git_bytes

_HEADER = re.compile(rb"^diff --git a/old/(\d+) .*\n(?:[^@\n].*\n)*", re.MULTILINE)


def is_binary(content: bytes) -> bool:
    return b"\0" in content


def hunks(pairs: Sequence[tuple[bytes, bytes]], *, context: int, folder: str) -> list[bytes]:
    """For each old and new text, their unified diff from its first `@@` on.

    The copies are made in `folder`, which must be private and used by nobody else meanwhile.
    """
    found = [b""] * len(pairs)
    if not pairs:
        return found
    scratch = Path(folder, "compared")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        for side, name in enumerate(("old", "new")):
            (scratch / name).mkdir(parents=True)
            for number, pair in enumerate(pairs):
                with open(f"{scratch}/{name}/{number}", "wb") as copy:
                    copy.write(pair[side])
        options = ("--no-renames", "--text", f"--unified={context}")
        done = git_bytes(str(scratch), "diff", "--no-index", *options, "old", "new", env=BLANK)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    _, *parts = _HEADER.split(done.stdout)
    for digits, patch in zip(parts[::2], parts[1::2], strict=True):
        found[int(digits)] = patch
    if any(old != new and not patch for (old, new), patch in zip(pairs, found, strict=True)):
        raise Refusal(f"git diff failed: {done.stderr.decode(errors='replace').strip()[-300:]}")
    return found
