"""Edits in the form that begins with "*** Begin Patch", which several agents' models write."""

import re
from dataclasses import replace

from daemon.base.calls import Call

_FILE_LINE = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)", re.DOTALL)
_FRAME_LINES = ("*** Begin Patch", "*** End Patch", "*** End of File")


def patch_call(call: Call, patch: str) -> Call:
    """It is a write only if every directive is understood."""
    paths: list[str] = []
    deletes = False
    for line in patch.split("\n"):
        # An agent may accept an indented directive, so a context line that looks like one counts.
        found = _FILE_LINE.fullmatch(line.strip())
        if found and "\ufeff" not in line:  # a blank to JavaScript, but not to Python
            paths += [found[2], found[2].strip()]
            deletes |= found[1] in ("Delete File", "Move to")
        elif found or (line.startswith("***") and line.strip() not in _FRAME_LINES):
            return call
    if not paths:
        return call
    distinct = tuple(dict.fromkeys(paths))
    return replace(call, kind="write", paths=distinct, deletes=deletes, text=patch.strip())
