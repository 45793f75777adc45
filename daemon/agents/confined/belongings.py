"""Shows a cell the owner's instructions and skills, read-only, wherever their links lead."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from daemon.execution.cell import Cell
from daemon.execution.mounts import CREDENTIALS, Overlay, agents_folders

_LEFT_OUT = frozenset({".git", ".env", ".env.local", *CREDENTIALS})  # wherever they lie
_INSTALLED = frozenset({"node_modules", ".venv", "venv"})  # large, and shown as they are


def belongings(
    cell: Cell, places: Mapping[Path, Path], private: Iterable[Path] = ()
) -> list[Overlay]:
    """`places` gives, for each path in the cell, the owner's file or folder. It blocks.

    What is missing is skipped. So is a link to credentials, to the nightdesk home, to one of
    `private`, or to a folder that holds any of these. Call it once for a turn.
    """
    home = cell.layout.user_home
    closed = (*private, *(home / name for name in CREDENTIALS), cell.desk.root, cell.checkout)
    showing = _Showing(
        closed=[path.resolve() for path in closed],
        guarded={(home / name).resolve() for name in agents_folders(cell.layout.protected)},
    )
    copies = cell.shelf / "belongings"
    shutil.rmtree(copies, ignore_errors=True)
    overlays: list[Overlay] = []
    for number, (target, source) in enumerate(places.items()):
        overlays += showing.overlays(source, target, copies / str(number), ())
    return overlays


class _Showing:
    """A folder is mounted whole if it can be. Otherwise it is rebuilt from its entries."""

    def __init__(self, closed: list[Path], guarded: set[Path]) -> None:
        self._closed = closed
        self._guarded = guarded  # agents' folders: a skill in one is shown, but not all of it

    def overlays(
        self, source: Path, target: Path, copy: Path, above: tuple[Path, ...]
    ) -> Iterator[Overlay]:
        """`above` are the folders that are being rebuilt around it, at `copy`."""
        source = Path(os.path.realpath(source))
        if source in above or not self._may_show(source):
            return
        with contextlib.suppress(OSError):
            if source.is_file() and above:
                shutil.copy(source, copy)
            elif source.is_file():
                yield Overlay(source, target)
            elif source.is_dir():
                copy.mkdir(parents=True)
                if source.name in _INSTALLED or _is_whole(str(source), source):
                    yield Overlay(source, target)
                    return
                if not above:
                    yield Overlay(copy, target)
                for name in sorted(set(os.listdir(source)) - _LEFT_OUT):
                    inner = (source / name, target / name, copy / name)
                    yield from self.overlays(*inner, (*above, source))

    def _may_show(self, path: Path) -> bool:
        if path.name in _LEFT_OUT or path in self._guarded or path.is_relative_to("/proc"):
            return False
        return not any(
            path.is_relative_to(closed) or closed.is_relative_to(path) for closed in self._closed
        )


def _is_whole(folder: str, top: Path) -> bool:
    """Whether it holds nothing to leave out, and no link that would break at another place."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name in _LEFT_OUT:
                return False
            if entry.is_symlink():
                way = os.path.join(os.path.relpath(folder, top), os.readlink(entry))
                if os.path.normpath(way).startswith(("/", "..")):
                    return False
            elif entry.is_dir() and entry.name not in _INSTALLED and not _is_whole(entry.path, top):
                return False
    return True
