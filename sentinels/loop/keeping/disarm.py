"""Renames what a confined run has left for an agent or git to load, unless it can be reviewed."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from daemon.base.errors import Refusal
from daemon.base.text import new_id
from sentinels.loop.checkout import git, git_data, names
from sentinels.loop.keeping import rules

SUFFIX = ".disarmed"

HOOK_FOLDERS = (".husky", ".githooks")
_REPOSITORY_CONTROLS = ("config", "config.worktree", "commondir", "hooks")


def disarm(root: str, protected: Sequence[str]) -> dict[str, str]:
    """`protected` is as in the manifests. Returns what the owner has to know, by path."""
    loaded = [name for name in protected if not name.startswith(("~", "/"))]
    reviewable: set[str] = set()
    with contextlib.suppress(Refusal):
        # The last value is the daemon's own.
        hooks = git(root, "config", "--get-all", "core.hooksPath").splitlines()
        loaded += [os.path.normpath(path) for path in hooks if path and not os.path.isabs(path)]
        changed = names(git_data(root, "ls-files", "-z", "--modified"))
        reviewable = set(names(git_data(root, "ls-files", "-z"))).difference(changed)
    loaded += HOOK_FOLDERS
    found = {}
    for entry in _walk(root):
        path = os.path.relpath(entry.path, root)
        try:
            if entry.name == ".git":
                if path != ".git":
                    _disarm_repository(Path(entry))
            elif path not in reviewable and _is_loaded(path, loaded, is_link=entry.is_symlink()):
                _rename(Path(entry))
                if not rules.cache_around(path):
                    found[path] = rules.DISARMED
        except OSError:
            found[path] = rules.STILL_ARMED
    return found


def _walk(root: str) -> Iterator[os.DirEntry[str]]:
    """Each `.git`, and all else but folders. It opens the folders that the run has closed."""
    folders = [root]
    while folders:
        folder = folders.pop()
        with contextlib.suppress(OSError):
            _open_up(folder)
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False) and entry.name != ".git":
                    folders.append(entry.path)
                else:
                    yield entry


def _open_up(folder: str | Path) -> None:
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        os.chmod(folder, os.stat(folder).st_mode | 0o700)


def _is_loaded(path: str, loaded: Sequence[str], *, is_link: bool) -> bool:
    """At any depth, since an agent can be opened in any folder."""
    if any(f"/{name}/" in f"/{path}/" for name in loaded):
        return True
    return is_link and any(name.startswith(f"{os.path.basename(path)}/") for name in loaded)


def _disarm_repository(repository: Path) -> None:
    """Its history can still be read."""
    if repository.is_symlink() or not repository.is_dir():
        _rename(repository)
        return
    _open_up(repository)
    for name in _REPOSITORY_CONTROLS:
        if os.path.lexists(repository / name):
            _rename(repository / name)


def _rename(path: Path) -> None:
    target = f"{path}{SUFFIX}"
    if os.path.lexists(target) or len(os.fsencode(path.name)) > 200:
        target = f"{path.parent}/{new_id()}{SUFFIX}"
    path.rename(target)
