"""Text of an agent's or a person's in a Markdown document, where it must not become structure."""

import re

from daemon.base.text import visible

_MARKUP = re.compile(r"[\\`*<\[#&~]|(?<!\w)_|_(?!\w)")


def inline(text: str) -> str:
    """Plain words, for the middle of a line."""
    return _MARKUP.sub(r"\\\g<0>", _one_line(text))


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
