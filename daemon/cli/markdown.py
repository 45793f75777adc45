"""Text of an agent's or a person's in a Markdown document, where it must not become structure."""

import re

from daemon.base.text import visible

_SPAN = re.compile(r"(?<!`)(`[^`]+`)(?!`)")
_MARKUP = re.compile(r"[\\`*<\[#&~]|(?<!\w)_|_(?!\w)")


def inline(text: str) -> str:
    """Plain words, for the middle of a line. What is between two backticks stays code."""
    parts = _SPAN.split(_one_line(text))
    parts[::2] = (_MARKUP.sub(r"\\\g<0>", part) for part in parts[::2])
    return "".join(parts)


def code(text: str) -> str:
    """A code span that no text can break out of."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{_one_line(text) or ' '}{padding}{fence}"


def block(text: str) -> str:
    """Indented, so that no line passes for the document's own, rendered or not.

    It must follow a paragraph: after a list it would be taken for a part of that.
    """
    return "\n".join(f"    {line}".rstrip() for line in visible(text).strip("\n").split("\n"))


def _one_line(text: str) -> str:
    return visible(text).strip().replace("\n", " ⏎ ")
