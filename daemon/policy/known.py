"""The lists in data/places.toml."""

import fnmatch
import glob
import re
import tomllib
from functools import cache
from pathlib import Path

DATA = Path(__file__).with_name("data")


class _Patterns:
    """Sorted by shape, since a search tries them on every file name in a project."""

    def __init__(self, patterns: tuple[str, ...]) -> None:
        plain = [pattern for pattern in patterns if not glob.has_magic(pattern.strip("*"))]
        self._whole = {p for p in plain if "*" not in p}
        self._starts = tuple(p[:-1] for p in plain if p[0] != "*" and p[-1] == "*")
        self._ends = tuple(p[1:] for p in plain if p[0] == "*" and p[-1] != "*")
        inner = [re.escape(p[1:-1]) for p in plain if p[0] == "*" and p[-1] == "*"]
        self._inner = re.compile("|".join(inner) or "(?!)")
        others = [fnmatch.translate(pattern) for pattern in patterns if pattern not in plain]
        self._others = re.compile("|".join(others) or "(?!)")

    def match(self, text: str) -> bool:
        return bool(
            text in self._whole
            or text.endswith(self._ends)
            or text.startswith(self._starts)
            or self._inner.search(text)
            or self._others.match(text)
        )


@cache
def _places() -> dict[str, str]:
    return tomllib.loads((DATA / "places.toml").read_text("utf-8"))


@cache
def words(name: str) -> tuple[str, ...]:
    return tuple(_places()[name].split())


@cache
def _patterns(name: str) -> _Patterns:
    return _Patterns(words(name))


def listed(name: str, text: str) -> bool:
    """Whether the text matches a pattern of that list."""
    return _patterns(name).match(text)
