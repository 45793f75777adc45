"""Puts whole files into a checkout, one rename each, and takes them out."""

import contextlib
import filecmp
import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from daemon.plugin import Refusal
from sentinels.loop.keeping import disk


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)


def is_file(root: str, path: str) -> bool:
    """A link counts as one."""
    return bool(disk.look(root, path)) and not disk.is_folder(root, path)


def are_alike(root: str, other: str, path: str) -> bool:
    """Whether both have the same file at `path`, or neither has one."""
    if not (is_file(root, path) and is_file(other, path)):
        return is_file(root, path) == is_file(other, path)
    one, two = Path(root, path), Path(other, path)
    if one.is_symlink() or two.is_symlink():
        return one.is_symlink() and two.is_symlink() and os.readlink(one) == os.readlink(two)
    filecmp.clear_cache()
    is_run_alike = not (one.stat().st_mode ^ two.stat().st_mode) & stat.S_IXUSR
    return is_run_alike and filecmp.cmp(one, two, shallow=False)


def mirror(source: str, root: str, paths: Iterable[str], draft: str) -> None:
    """Make these paths of `root` as `source` has them. `draft` names a file while it is written."""
    wanted = {path: disk.look(source, path) for path in sorted(paths)}
    for path in wanted:
        if not is_file(source, path):
            _remove(root, path)
    for path in wanted:
        if is_file(source, path):
            _put(Path(source, path), Path(root, path), draft)


def remove_drafts(root: str, paths: Iterable[str], draft: str) -> None:
    for path in {str(PurePosixPath(path).with_name(draft)) for path in paths}:
        if is_file(root, path):
            _remove(root, path)


def _remove(root: str, path: str) -> None:
    """With the folders that it leaves empty."""
    if is_file(root, path):
        Path(root, path).unlink()
        with contextlib.suppress(OSError):
            for folder in PurePosixPath(path).parents[:-1]:
                Path(root, folder).rmdir()


def _put(source: Path, target: Path, draft: str) -> None:
    if target.parent.resolve() != target.parent:
        raise Refusal(f"a link is in the way of {target}")
    if target.is_dir() and not target.is_symlink():
        for folder, _, _ in os.walk(target, topdown=False):
            os.rmdir(folder)
    written = target.with_name(draft)
    target.parent.mkdir(parents=True, exist_ok=True)
    # With the time of now, or a build tool would take what it has built for newer.
    shutil.copy(source, written, follow_symlinks=False)
    written.replace(target)
