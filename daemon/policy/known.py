"""The lists in data/places.toml."""

import fnmatch
import glob
import re
import tomllib
from functools import cache
from pathlib import Path

DATA = Path(__file__).with_name("data")


class Patterns:
    """A list of globs, to be matched quickly: a search tries it on every file name in a project.

    Most are a plain text with a `*` at either end or at none, and need no regular expression.
    """

    def __init__(self, patterns: tuple[str, ...]) -> None:
        plain = [pattern for pattern in patterns if self.is_simple(pattern)]
        self._whole = {p for p in plain if "*" not in p}
        self._starts = tuple(p[:-1] for p in plain if p[0] != "*" and p[-1] == "*")
        self._ends = tuple(p[1:] for p in plain if p[0] == "*" and p[-1] != "*")
        inner = [re.escape(p[1:-1]) for p in plain if p[0] == "*" and p[-1] == "*"]
        self._inner = re.compile("|".join(inner) if inner else "(?!)")
        others = [fnmatch.translate(pattern) for pattern in patterns if not self.is_simple(pattern)]
        self._others = re.compile("|".join(others) or "(?!)")

    @staticmethod
    def is_simple(pattern: str) -> bool:
        return not glob.has_magic(pattern.removeprefix("*").removesuffix("*"))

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
def _patterns(name: str) -> Patterns:
    return Patterns(words(name))


def word_set(text: str) -> frozenset[str]:
    """For a list that is kept in the source, beside the code that it belongs to."""
    return frozenset(text.split())


def endings(types: tuple[str, ...]) -> tuple[str, ...]:
    """The file endings of a search tool's types; none at all if one type is not known."""
    table = dict(entry.split(":") for entry in words("file_types"))
    if not table.keys() >= set(types):
        return ()
    return tuple(f".{ending}" for name in types for ending in table[name].split(","))


def listed(name: str, text: str) -> bool:
    """Whether the text matches a pattern of that list."""
    return _patterns(name).match(text)
