"""Words that the report and the bedtime check share."""

import os
from collections.abc import Sequence

from daemon.base.text import shorten, visible

MOST_NAMED = 3


def folder(path: str) -> str:
    return os.path.basename(path) or path or "no project"


def one_line(text: str) -> str:
    """So that an agent's text cannot pose as further lines of the answer."""
    return " ".join(text.split())


def brief(text: str, limit: int | None = None) -> str:
    """On one line, and with nothing in it that would restyle a terminal."""
    line = visible(one_line(text))
    return line if limit is None else shorten(line, limit)


def about(goal: str, words: str) -> str:
    """With no colon, after which masking would take `words` for the secret of "tests pass"."""
    return f"{goal} — {words}"


def some(names: Sequence[str]) -> str:
    listed = ", ".join(names[:MOST_NAMED])
    return f"{listed} and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else listed
