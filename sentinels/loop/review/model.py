"""A run's changes, as the reviews read them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol


class Unreadable(Exception):
    """A file is too large, too deeply nested or malformed. Its path is the argument."""


class Files(Protocol):
    """A project at one moment. Paths are relative to its root."""

    def has(self, path: str) -> bool: ...

    def paths(self) -> Iterable[str]: ...

    def fetch(self, paths: Iterable[str]) -> None:
        """These are about to be read."""

    def read(self, path: str) -> str:
        """Empty if there is no such file. Raises Unreadable."""


@dataclass(frozen=True)
class Edits:
    paths: Sequence[str]  # of the files that differ
    old: Files
    new: Files


@dataclass(frozen=True)
class Weakness:
    path: str
    what: str  # as it reads after the path, such as "skipped"
    test: str = ""
