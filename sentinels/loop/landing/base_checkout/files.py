"""Puts whole files into a checkout, one rename each, and takes them out."""

import contextlib
import filecmp
import os
import shutil
import stat
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from daemon.plugin import Refusal
from sentinels.loop.keeping import disk


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)


def are_alike(root: str, other: str, path: str) -> bool:
    """Whether both have the same file at `path`, or neither has one."""
    if not (disk.is_file(root, path) and disk.is_file(other, path)):
        return disk.is_file(root, path) == disk.is_file(other, path)
    one, two = Path(root, path), Path(other, path)
    if one.is_symlink() or two.is_symlink():
        return one.is_symlink() and two.is_symlink() and os.readlink(one) == os.readlink(two)
    filecmp.clear_cache()
    is_run_alike = not (one.stat().st_mode ^ two.stat().st_mode) & stat.S_IXUSR
    return is_run_alike and filecmp.cmp(one, two, shallow=False)


def mirror(source: str, root: str, paths: Collection[str], draft: str) -> None:
    """Make these paths of `root` as `source` has them. `draft` names a file while it is written."""
    wanted = sorted(path for path in paths if disk.is_file(source, path))
    removed = [path for path in set(paths).difference(wanted) if disk.is_file(root, path)]
    for path in removed:
        Path(root, path).unlink()
    for path in wanted:
        _put(Path(source, path), Path(root, path), draft)
    _remove_empty_folders(root, removed)  # only now, since a shell may stand in one that stays


def remove_drafts(root: str, paths: Iterable[str], draft: str) -> None:
    places = {str(PurePosixPath(path).with_name(draft)) for path in paths}
    drafts = [path for path in places if disk.is_file(root, path)]
    for path in drafts:
        Path(root, path).unlink()
    _remove_empty_folders(root, drafts)


def _remove_empty_folders(root: str, around: Iterable[str]) -> None:
    for path in around:
        with contextlib.suppress(OSError):
            for folder in PurePosixPath(path).parents[:-1]:
                if disk.is_folder(root, str(folder)):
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
