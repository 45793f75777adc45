"""Finds the files that an edit may really change, when its path names none."""

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from bridges.agents.gemini_cli.cell_files import files_ending_in
from daemon.execution.cell import Cell
from daemon.plugin import Call

MOST_FOLDERS = 2000  # Gemini CLI stops at 50, but it skips whatever git ignores


def may_be_redirected(call: Call) -> bool:
    """Told to edit a relative path that does not exist, Gemini CLI looks for one that ends so."""
    return (
        (call.kind, call.tool) == ("write", "replace")
        and call.arguments["old_string"] != ""
        and os.path.isabs(call.cwd)
        and not os.path.isabs(call.paths[0])
        and not os.path.exists(os.path.join(call.cwd, call.paths[0]))
    )


def with_lookalikes(call: Call, cell: Cell | None = None) -> Call:
    """It blocks."""
    found = files_ending_in(cell, call.cwd, call.paths) if cell else _search(call)
    return replace(call, paths=tuple(sorted(found)) or call.paths)


def _search(call: Call) -> Iterator[str]:
    names = {os.path.basename(path) for path in call.paths}
    return (
        os.path.relpath(entry.path, call.cwd)
        for entry in _files_by_depth(call.cwd)
        if entry.name in names and entry.path.endswith(call.paths)
    )


def _files_by_depth(root: str) -> Iterator[os.DirEntry[str]]:
    folders = deque([root])
    for _ in range(MOST_FOLDERS):
        if not folders:
            return
        try:
            with os.scandir(folders.popleft()) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        yield entry
                    elif entry.name != "node_modules":
                        folders.append(entry.path)
        except (OSError, ValueError):
            continue
