"""Stands for the paths that a call names, in a form that can be stored.

They are words of its command, and any word of a command may be a secret.
"""

from collections.abc import Iterable
from functools import lru_cache

from daemon.base.text import fingerprint
from daemon.checkpoints.archive.entries import folders_above


def marks_of(paths: Iterable[str]) -> frozenset[str]:
    """Of absolute paths, and of the folders around them."""
    paths = list(paths)
    around = {f"{folder}/" for path in paths for folder in folders_above(path)}
    return frozenset(map(_mark, (*paths, *around)))


def names(marks: frozenset[str], path: str) -> bool:
    return _mark(path) in marks


def names_it_or_its_folder(marks: frozenset[str], path: str) -> bool:
    return bool(marks) and any(names(marks, outer) for outer in (path, *folders_above(path)))


def names_something_in(marks: frozenset[str], folder: str) -> bool:
    return names(marks, f"{folder}/")


@lru_cache(maxsize=1024)
def _mark(path: str) -> str:
    return fingerprint(path)[:12]
