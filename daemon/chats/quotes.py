"""A notice's text, in which lines that begin with "│ " are quoted material such as a script."""

import re

from daemon.chats.markup import Run, cut, cut_start, units

_QUOTE = re.compile(r"(^│(?: .*)?$(?:\n│(?: .*)?$)*)", re.MULTILINE)
_GAP = "\n[… shortened here …]\n"
_SHORTEST_QUOTE = 120


def with_quotes(text: str) -> list[Run]:
    parts = _QUOTE.split(text)
    return [(part, "quote" if index % 2 else "") for index, part in enumerate(parts) if part]


def shortened(text: str, limit: int) -> str:
    """At most `limit` units, with each gap marked. Quotes give way before the words around them."""
    runs = with_quotes(text)
    quotes = sorted(units(part) for part, style in runs if style)
    room = limit - (units(text) - sum(quotes))
    # A short quote stays whole, and the long ones share what is left.
    while quotes and quotes[0] * len(quotes) <= room:
        room -= quotes.pop(0)
    share = room // len(quotes) if quotes else 0
    if share < _SHORTEST_QUOTE:
        return _without_middle(text, limit)
    return "".join(_without_middle(part, share) if style else part for part, style in runs)


def _without_middle(text: str, limit: int) -> str:
    if units(text) <= limit:
        return text
    half = (limit - units(_GAP + "│ ")) // 2
    end = cut_start(text, half)
    line_start = text.rfind("\n", 0, len(text) - len(end) + 1) + 1
    # The rest of a quoted line must not pass for nightdesk's own words.
    bar = "│ " if text.startswith("│ ", line_start) else ""
    return cut(text, half) + _GAP + bar + end
