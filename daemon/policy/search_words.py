"""Words of which a line must hold one to match a search, whatever the dialect of its pattern.

A secret that holds none of them is not shown by that search. So `grep -r TODO .` can be allowed
beside a .env, and `grep -r API_KEY .` cannot.
"""

import re
from collections.abc import Sequence

SHORTEST = 3  # a shorter word picks out nothing: it is a way to show a whole file

# Optional groups, lookarounds, and escapes that go on past their first letter.
_UNCLEAR = re.compile(r"\)\\?[?*{]|\(\?(?!:|i\))|\\[xpPuUoNcQkg\d]")
# `bar` parts alternatives. A `letter` must be in the line: it is literal, and not made optional by
# what follows. Any other token is a gap between words.
_TOKEN = re.compile(
    r"(?P<bar>\\?\||\n)|\(\?(?::|i\))|\\?\{[\d,]*+\\?\}|\\.|\[\^?+[^\]\[\\]++\]|(?P<unclear>\[)"
    r"|(?P<letter>[A-Za-z0-9_ =:/-](?!\+?\\?[?*{]))|.",
    re.DOTALL,
)


def required_words(patterns: Sequence[str]) -> list[bytes] | None:
    """In lower case. None where a pattern could match anything."""
    text = "\n".join(patterns)
    if _UNCLEAR.search(text):
        return None
    outline = []
    for token in _TOKEN.finditer(text):
        if token["unclear"]:
            return None
        outline.append("|" if token["bar"] else token["letter"] or ".")
    # However groups nest, a match runs through at least one whole stretch between two bars.
    words = [max(stretch.split("."), key=len) for stretch in "".join(outline).split("|")]
    if any(len(word.strip()) < SHORTEST for word in words):
        return None
    return [word.lower().encode() for word in words]
