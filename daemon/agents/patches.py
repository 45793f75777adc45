"""Edits in the form that begins with "*** Begin Patch", which several agents' models write."""

import re
from dataclasses import replace

from daemon.base.calls import Call

_FILE_LINE = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)", re.DOTALL)
_FRAME_LINES = ("*** Begin Patch", "*** End Patch", "*** End of File")


def patch_call(call: Call, patch: str) -> Call:
    """It is a write only if every directive is understood."""
    paths: list[str] = []
    removed: set[str] = set()
    before_move = 0  # any path before a move may be its source, if others only look like one
    for line in patch.split("\n"):
        # An agent may accept an indented directive, so a context line that looks like one counts.
        found = _FILE_LINE.fullmatch(line.strip())
        if found and "\ufeff" not in line:  # a blank to JavaScript, but not to Python
            spellings = [found[2], found[2].strip()]
            if found[1] == "Delete File":
                removed.update(spellings)
            elif found[1] == "Move to":
                before_move = len(paths or spellings)
            paths += spellings
        elif found or (line.startswith("***") and line.strip() not in _FRAME_LINES):
            return call
    if not paths:
        return call
    removed.update(paths[:before_move])
    distinct = tuple(dict.fromkeys(paths))
    kept = tuple(path for path in distinct if removed and path not in removed)
    change = replace(call, kind="write", paths=distinct, text=patch.strip())
    return replace(change, deletes=bool(removed), kept=kept)
