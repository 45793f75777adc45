"""Expands a command written in the Markdown that several agents read.

`$ARGUMENTS` stands for all of its arguments; `$0`, `$ARGUMENTS[0]` or a name for one of them. A
shell snippet is !`command`, or a fenced block that opens with an exclamation mark.
"""

import re
import shlex
from collections.abc import Sequence

from daemon.agents.commands import snippet_mark, with_snippets

_SNIPPET = re.compile(r"(?<!\S)!`([^`]+)`|^```![ \t]*\n(.*?)\n```", re.DOTALL | re.MULTILINE)
_PLACEHOLDER = re.compile(r"\$(?:ARGUMENTS\[(\d{1,3})\]|(\d{1,3})\b|(\w+))")


def has_snippets(body: str) -> bool:
    return bool(_SNIPPET.search(body))


def expand(body: str, arguments: str, names: Sequence[str] = (), *, first: int = 0) -> str:
    """`names` are those that the header gives the arguments. `first` is the first one's number."""
    words = _split(arguments)
    snippets: list[str] = []
    used = False

    def value(found: re.Match[str]) -> str:
        nonlocal used
        position = found[1] or found[2]
        name = found[3]
        if name == "ARGUMENTS":
            used = True
            return arguments
        index = int(position) - first if position else None
        if name in names:
            index = names.index(name)
        if index is None or not 0 <= index < len(words):
            return "" if name in names else found[0]
        used = True
        return words[index]

    def set_aside(found: re.Match[str]) -> str:
        snippets.append(_PLACEHOLDER.sub(value, found[1] or found[2]))
        return snippet_mark(len(snippets))

    text = _PLACEHOLDER.sub(value, _SNIPPET.sub(set_aside, body))
    if arguments and not used:
        text += f"\n\nARGUMENTS: {arguments}"
    return with_snippets(text, snippets)


def _split(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments)
    except ValueError:  # an apostrophe in a sentence
        return arguments.split()
