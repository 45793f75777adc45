"""The preview of an edit, as a card shows it.

One is made before every edit, so this takes time in proportion to its input, which difflib does
not. The price is that all between the first and the last changed line counts as changed.
"""

from collections.abc import Iterable


def hunk(before: str, after: str, heading: str = "") -> str:
    """The lines of one replacement. For a new file, `before` is empty."""
    old = _lines(before)
    new = _lines(after)
    head = _equal_at_start(old, new)
    tail = _equal_at_start(old[head:][::-1], new[head:][::-1])
    lines = [heading] if heading else []
    lines += [f" {line}" for line in old[:head]]
    lines += [f"-{line}" for line in old[head : len(old) - tail]]
    lines += [f"+{line}" for line in new[head : len(new) - tail]]
    lines += [f" {line}" for line in old[len(old) - tail :]]
    return "\n".join(lines)


def file_diff(path: str, hunks: Iterable[str]) -> str:
    return "\n".join([f"--- {path}", f"+++ {path}", *hunks])


def _lines(text: str) -> list[str]:
    return text.split("\n") if text else []


def _equal_at_start(old: list[str], new: list[str]) -> int:
    for index, (was, now) in enumerate(zip(old, new, strict=False)):
        if was != now:
            return index
    return min(len(old), len(new))
