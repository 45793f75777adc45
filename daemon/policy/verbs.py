"""The words in data/verbs.toml, which make a name risky."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache

from daemon.policy.known import DATA


@cache
def _verbs() -> tuple[re.Pattern[str], list[str]]:
    """An expression with a group for each entry, and the entries' meanings."""
    entries = tomllib.loads((DATA / "verbs.toml").read_text("utf-8"))
    groups = "|".join(f"({verbs.replace(' ', '|')})" for verbs in entries)
    return re.compile(rf"(?:^|[:_-])(?:{groups})(?:$|[:_-])", re.IGNORECASE), [*entries.values()]


def risk_in(names: Iterable[str]) -> str:
    """What the first risky one suggests, as the end of a reason. Empty if none is risky."""
    pattern, meanings = _verbs()
    for name in names:
        if (found := pattern.search(name)) and found.lastindex:
            verb, meaning = found[found.lastindex], meanings[found.lastindex - 1]
            return f", and the word “{verb}” suggests that it {meaning}"
    return ""
