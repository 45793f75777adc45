"""Follows the @PATH imports in the owner's instructions."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from daemon.base.files import read_text
from daemon.plugin import ConfigError

DEEPEST = 5  # as far as Claude Code follows them
_CODE = re.compile(r"^```.*?^```|`[^`\n]+`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s\\#])+)")


def imported(files: Mapping[Path, Path], home: Path, cell_home: Path) -> dict[Path, Path]:
    """Both what is given and what is returned map a path in the cell to the owner's file."""
    found: dict[Path, Path] = {}
    for _ in range(DEEPEST):
        files = {
            target: source
            for seen_at, file in files.items()
            for target, source in _imports_of(seen_at, file, home, cell_home)
            if target not in found
        }
        found |= files
    return found


def _imports_of(
    seen_at: Path, file: Path, home: Path, cell_home: Path
) -> Iterator[tuple[Path, Path]]:
    try:
        names = _IMPORT.findall(_CODE.sub(" ", read_text(file)))
    except ConfigError:
        return
    for name in (name.replace("\\ ", " ") for name in names):
        if name.startswith("~/"):
            target, sources = cell_home / name[2:], [home / name[2:]]
        else:
            target = seen_at.parent / name
            sources = [file.resolve().parent / name, file.parent / name]
        if source := next(filter(os.path.isfile, sources), None):
            yield Path(os.path.normpath(target)), source
