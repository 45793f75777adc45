"""Words that the report and the bedtime check share."""

import os
from collections.abc import Sequence

MOST_NAMED = 3


def folder(path: str) -> str:
    return os.path.basename(path) or path or "no project"


def one_line(text: str) -> str:
    """So that an agent's text cannot pose as further lines of the answer."""
    return " ".join(text.split())


def some(names: Sequence[str]) -> str:
    listed = ", ".join(names[:MOST_NAMED])
    return f"{listed} and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else listed
