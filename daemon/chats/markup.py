"""Styled text in which nothing that an agent wrote can be tapped."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import Literal

# "own" is text of nightdesk's own that stays tappable. "quote" is a `pre` in no language.
# "indent" and "outdent" have no text, and stand around a block quotation.
Style = Literal["", "own", "b", "i", "code", "pre", "quote", "indent", "outdent"]
Run = tuple[str, Style]  # a stretch of text in one style

# What a chat app turns into a command, a mention or a link anywhere outside `code` and `pre`.
_TAPPABLE = re.compile(r"[/@]\w|://|\.[^\W\d]{2}|\d\.\d+\.\d")


def units(text: str) -> int:
    """Length in UTF-16, as the strictest service counts it."""
    return len(text.encode("utf-16-le")) // 2


def cut(text: str, limit: int) -> str:
    """At most `limit` units, ending in an ellipsis if anything is left out."""
    if units(text[: limit + 1]) <= limit:
        return text
    kept = text[:limit].encode("utf-16-le")[: 2 * (limit - 1)]
    return kept.decode("utf-16-le", "ignore") + "…"  # "ignore" drops half of an emoji


def cut_start(text: str, limit: int) -> str:
    """Like `cut`, but it keeps the end."""
    return cut(text[::-1], limit)[::-1]


def plain(runs: Iterable[Run]) -> str:
    return "".join(text for text, _ in runs)


def inert(runs: list[Run]) -> list[Run]:
    """Set tappable words as code. An app finds them also where they span two styles.

    The punctuation around a word stays outside, since a tap on code copies it.
    """
    text = plain(runs)
    styles: list[Style] = [style for part, style in runs for _ in part]
    for word in re.finditer(r"\S+", text):
        if _TAPPABLE.search(word[0]):
            start = word.end() - len(word[0].lstrip("([“"))
            end = word.start() + len(word[0].rstrip(")]”.,:;"))
            for index in range(start, end):
                if styles[index] not in ("own", "pre", "quote"):
                    styles[index] = "code"
    return [
        ("".join(letter for letter, _ in group), style)
        for style, group in groupby(zip(text, styles, strict=True), lambda pair: pair[1])
    ]
