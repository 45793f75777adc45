"""Names, sizes and texts as a card gives them. None of an agent's can begin a line of its own."""

from collections.abc import Sequence

from daemon.base.masking import excerpt
from daemon.base.text import visible, visible_line

MOST_NAMED = 5
QUOTE = "│ "  # begins each line of a script, and no line of nightdesk's


def one_line(text: str, limit: int = 100) -> str:
    return visible_line(excerpt(text, limit))


def first_of(names: Sequence[str]) -> str:
    shown = ", ".join(map(one_line, names[:MOST_NAMED]))
    more = len(names) - MOST_NAMED
    return f"{shown} and {more:,} more" if more > 0 else shown


def size(in_bytes: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if in_bytes >= scale:
            return f"{in_bytes / scale:.1f} {unit}"
    return f"{in_bytes} B"


def quoted(text: str) -> str:
    lines = visible(text).removesuffix("\n").split("\n")
    return "\n".join(QUOTE + line for line in lines)
