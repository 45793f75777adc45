"""Lists what git does not track in a worktree, ignored or not, but for caches. It blocks."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from sentinels.loop.checkout import git_data, names
from sentinels.loop.keeping import disk, rules
from sentinels.loop.keeping.installed import Installed

# What tools make again by themselves, beyond what `rules` and `Installed` know.
_REMADE = """
    *.pyc *.egg-info *.tsbuildinfo .coverage .eslintcache .DS_Store .cache .gradle .hypothesis
    .next .nox .nuxt .parcel-cache .svelte-kit .terraform .tox .turbo
""".split()  # noqa: SIM905


def listed(root: str) -> list[str]:
    """Raises Refusal."""
    return within(root, names(git_data(root, "ls-files", "-z", "--others", "--directory")))


def within(root: str, paths: Iterable[str]) -> list[str]:
    """The files at or below `paths`. A repository, or a folder that is closed, counts as one."""
    installed = Installed(root)

    def walk(path: str) -> Iterator[str]:
        whole = os.path.join(root, path)
        if any(fnmatchcase(posixpath.basename(path), pattern) for pattern in _REMADE):
            return
        if os.path.islink(whole) or not os.path.isdir(whole):
            if not rules.cache_around(path):
                yield path
        elif rules.cache_around(f"{path}/") or installed.around(f"{path}/"):
            return
        elif not os.access(whole, os.R_OK | os.W_OK | os.X_OK) or os.path.lexists(f"{whole}/.git"):
            yield path
        elif not os.path.lexists(f"{whole}/CACHEDIR.TAG"):
            for name in os.listdir(whole):
                yield from walk(f"{path}/{name}")

    return [file for path in paths for file in walk(path.rstrip("/"))]


def changed_at(root: str, path: str) -> int:
    """In nanoseconds. No program can set this time back, as one that unpacks files does another."""
    found = disk.look(root, path)
    return found.st_ctime_ns if found else 0
