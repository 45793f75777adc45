"""Finds secrets that lie in a folder which a cell is shown for another reason. It blocks."""

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

GRANT_DEPTH = 4  # levels of folders, the granted one included
PROGRAM_DEPTH = 2

# Narrow, since a toolchain needs files such as go.env and cacert.pem.
_SECRET = re.compile(
    r"\.env(\.(?!example$|sample$|template$|dist$).*)?|\.envrc|id_(rsa|dsa|ecdsa|ed25519)[^.]*"
    r"|\.(netrc|pypirc|pgpass|git-credentials|vault-token)|\.?npmrc|pip\.conf"
    r"|\.?credentials(\.json|\.toml)?"
)
_INSTALLED = frozenset({".git", "node_modules", "site-packages", "__pycache__"})


def in_grant(folder: Path) -> Iterator[Path]:
    """By name alone: the owner may well grant data that only they can read."""
    return _walk(str(folder), GRANT_DEPTH, by_mode=False)


def beside_programs(folder: Path, *, by_mode: bool) -> Iterator[Path]:
    """`by_mode` adds each file, other than a program, that is more private than its folder."""
    return _walk(str(folder), PROGRAM_DEPTH, by_mode=by_mode)


def _walk(folder: str, depth: int, *, by_mode: bool) -> Iterator[Path]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        is_public = by_mode and os.stat(folder).st_mode & stat.S_IROTH
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if depth > 1 and entry.name not in _INSTALLED:
                    yield from _walk(entry.path, depth - 1, by_mode=by_mode)
            elif entry.is_file(follow_symlinks=False) and (
                _SECRET.fullmatch(entry.name) or (is_public and _is_private(entry))
            ):
                yield Path(entry)


def _is_private(entry: os.DirEntry[str]) -> bool:
    return not entry.stat().st_mode & (stat.S_IROTH | stat.S_IXUSR)
