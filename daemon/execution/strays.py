"""Finds secrets that lie in a folder which a cell is shown for another reason. It blocks."""

import contextlib
import functools
import math
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

PROGRAM_DEPTH = 2  # levels of folders. Below those, an installation has only its maker's files

# Narrow, since a toolchain needs files such as go.env and cacert.pem.
_SECRET = re.compile(
    r"\.env(\.(?!example$|sample$|template$|dist$).*)?|\.envrc|id_(rsa|dsa|ecdsa|ed25519)[^.]*"
    r"|\.(netrc|pypirc|pgpass|git-credentials|vault-token)|\.?npmrc|pip\.conf"
    r"|\.?credentials(\.json|\.toml)?"
)
_INSTALLED = frozenset({".git", "node_modules", "site-packages", "__pycache__"})


def in_own_folder(folder: Path) -> Iterator[Path]:
    """At any depth, and by name alone: the owner may well grant data that only they can read."""
    return _walk(str(folder), math.inf, by_mode=False)


def beside_programs(folder: Path, *, by_mode: bool) -> Iterator[Path]:
    """`by_mode` adds each file, other than a program, that is more private than its folder."""
    return _walk(str(folder), PROGRAM_DEPTH, by_mode=by_mode)


def _walk(folder: str, depth: float, *, by_mode: bool) -> Iterator[Path]:
    with contextlib.suppress(OSError):
        found = os.stat(folder)
        is_public = by_mode and bool(found.st_mode & stat.S_IROTH)
        secrets, folders = _listing(folder, found.st_ctime_ns, is_public)
        yield from secrets
        for inner in folders if depth > 1 else ():
            yield from _walk(inner, depth - 1, by_mode=by_mode)


@functools.lru_cache(maxsize=2**14)  # PATH may have large folders on a slow disk, as under WSL
def _listing(folder: str, _changed: int, is_public: bool) -> tuple[list[Path], list[str]]:
    """Its secrets, and the folders to look in."""
    secrets, folders = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False) and entry.name not in _INSTALLED:
                folders.append(entry.path)
            elif entry.is_file(follow_symlinks=False) and (
                _SECRET.fullmatch(entry.name) or (is_public and _is_private(entry))
            ):
                secrets.append(Path(entry))
    return secrets, folders


def _is_private(entry: os.DirEntry[str]) -> bool:
    return not entry.stat().st_mode & (stat.S_IROTH | stat.S_IXUSR)
