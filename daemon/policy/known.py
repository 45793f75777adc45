"""The lists in data/places.toml."""

import fnmatch
import re
import tomllib
from functools import cache
from pathlib import Path

DATA = Path(__file__).with_name("data")


@cache
def _places() -> dict[str, str]:
    return tomllib.loads((DATA / "places.toml").read_text("utf-8"))


@cache
def words(name: str) -> tuple[str, ...]:
    return tuple(_places()[name].split())


@cache
def _pattern(name: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, words(name))))


def listed(name: str, text: str) -> bool:
    """Whether the text matches a pattern of that list."""
    return _pattern(name).match(text) is not None
