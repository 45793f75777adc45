"""Reads source code as nested statements, free of its comments and its layout. Pure.

It knows strings, comments, brackets and indentation, and no grammar, so it reads any version of a
language, and code that does not compile. It takes time in proportion to the text, times its depth.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

from sentinels.loop.review.weakened.languages import GO, PYTHON, SHELL, Language

DEEPEST = 60
LONGEST_CODE = 2000  # of one statement, for patterns

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_GOES_ON = frozenset(("=", ",", ".", "+", "&&", "||", "|", "=>", "==", "===", "!=", "!==", "->"))
_CARRIES_ON = frozenset((".", "?", "&&", "||", "=>", "->", ":", "throws", "where"))
_NEXT_CLAUSE = frozenset(("catch", "else", "finally"))
_COMPOUND = frozenset(
    (
        "def",
        "async",
        "class",
        "if",
        "elif",
        "else",
        "for",
        "while",
        "with",
        "try",
        "except",
        "finally",
    )
)
_HEADS = frozenset(("if", "for", "switch", "else"))  # in Go, these have a `;` in their head


class TooDeep(Exception):
    pass


@dataclass
class Group:
    """What stands between two brackets."""

    opener: str
    items: list["str | Group"] = field(default_factory=list)


Item = str | Group  # a string begins with `"`, and a line break with itself, before its indentation


@dataclass
class Statement:
    items: list[Item]
    indent: int = 0
    indented: list["Statement"] = field(default_factory=list)

    @cached_property
    def code(self) -> str:
        return spelt(_outline(self.items))[:LONGEST_CODE]

    def words(self) -> Iterator[str]:
        yield from words(self.items)
        for statement in self.indented:
            yield from statement.words()

    def blocks(self, language: Language) -> list[list["Statement"]]:
        """Those in braces, also among its arguments, and the one that is indented below it."""
        found = [_split(group.items, language) for group in _braces(self.items)]
        return [*found, self.indented] if self.indented else found


def read(text: str, language: Language) -> list[Statement]:
    """Raises TooDeep."""
    return _split(_nest(_tokens(f"\n{text}", language)), language)


def words(items: Iterable[Item]) -> Iterator[str]:
    """All its tokens, but those that a formatter may add."""
    for item in items:
        if isinstance(item, Group):
            yield item.opener
            yield from words(item.items)
            yield _CLOSERS[item.opener]
        elif item[0] not in "\n,;":
            yield item


def spelt(tokens: Iterable[str]) -> str:
    parts, after_word = [], False
    for token in tokens:
        is_word = token[0].isalnum() or token[0] == "_"
        parts.append(f" {token}" if is_word and after_word else token)
        after_word = is_word
    return "".join(parts)


def parted(items: Sequence[Item], separators: Sequence[str] = (",",)) -> list[list[Item]]:
    parts: list[list[Item]] = [[]]
    for item in items:
        if item in separators:
            parts.append([])
        elif not _is_break(item):
            parts[-1].append(item)
    return [part for part in parts if part]


def is_string(item: Item) -> bool:
    return isinstance(item, str) and len(item) > 1 and item[0] == '"'


def _is_break(item: Item) -> bool:
    return isinstance(item, str) and item[0] == "\n"


@cache
def _pattern(language: Language) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<comment>{language.comment}|\\\n)|(?P<string>{language.string})"
        r"|\n[ \t]*+|\w++|[=!]==?|[<>=]=|[=-]>|&&|\|\||::|\\.|\S",
        re.DOTALL,
    )


def _tokens(text: str, language: Language) -> Iterator[str]:
    for found in _pattern(language).finditer(text):
        if string := found["string"]:
            content = string.lstrip("rbfuRBFU@#").strip("\"'`#")
            yield '"' + content.replace("\\'", "'").replace('\\"', '"') + '"'
        elif not found["comment"]:
            yield found[0]


def _nest(tokens: Iterable[str]) -> list[Item]:
    opened = [Group("")]
    for token in tokens:
        if token in _CLOSERS:
            if len(opened) > DEEPEST:
                raise TooDeep
            group = Group(token)
            opened[-1].items.append(group)
            opened.append(group)
        elif token in ")]}" and any(_CLOSERS[group.opener] == token for group in opened[1:]):
            while _CLOSERS[opened.pop().opener] != token:
                pass  # a bracket that was never closed
        else:
            opened[-1].items.append(token)
    return opened[0].items


def _outline(items: Iterable[Item]) -> Iterator[str]:
    for item in items:
        if isinstance(item, Group):
            yield item.opener
            if item.opener != "{":
                yield from _outline(item.items)
            yield _CLOSERS[item.opener]
        elif not _is_break(item):
            yield '""' if is_string(item) else item


def _braces(items: Iterable[Item]) -> Iterator[Group]:
    for item in items:
        if isinstance(item, Group):
            yield from [item] if item.opener == "{" else _braces(item.items)


def _split(items: Sequence[Item], language: Language) -> list[Statement]:
    found = [Statement([])]
    for index, item in enumerate(items):
        last = found[-1]
        first = last.items[0] if last.items and isinstance(last.items[0], str) else ""
        if isinstance(item, str) and _is_break(item):
            following = items[index + 1] if index + 1 < len(items) else ";"
            if not last.items:
                last.indent = len(item)
            elif not _is_break(following) and _ends(last.items[-1], following, language):
                found.append(Statement([], len(item)))
        elif item == ";" and not (language is GO and first in _HEADS):
            found.append(Statement([], last.indent))
        elif item == ":" and language is PYTHON and first in _COMPOUND:
            found.append(Statement([], last.indent + 1))
        elif language is SHELL and item in ("then", "do") and not last.items:
            last.indent += 1
        elif last.items and _follows_block(last.items[-1], item, first):
            found.append(Statement([item], last.indent))
        else:
            last.items.append(item)
    found = [statement for statement in found if statement.items]
    return _by_indent(found) if language.by_indent else found


def _ends(before: Item, after: Item, language: Language) -> bool:
    """Whether a line break between the two ends a statement."""
    if language is PYTHON:
        return True
    if isinstance(before, str) and before in _GOES_ON:
        return language is SHELL and before not in ("&&", "||", "|")
    if isinstance(after, Group):
        return after.opener != "{" or language is SHELL
    return after not in _CARRIES_ON or language is SHELL


def _follows_block(before: Item, item: Item, first: str) -> bool:
    """Whether a new statement begins on the line on which a block has ended."""
    if not (isinstance(before, Group) and before.opener == "{" and isinstance(item, str)):
        return False
    return (
        item in _NEXT_CLAUSE
        or item in ("@", "#")
        or (item.isidentifier() and item != "as" and first != "import")
    )


def _by_indent(statements: Iterable[Statement]) -> list[Statement]:
    around = [Statement([], -1)]
    for statement in statements:
        while around[-1].indent >= statement.indent:
            around.pop()
        if len(around) > DEEPEST:
            raise TooDeep
        around[-1].indented.append(statement)
        around.append(statement)
    return around[0].indented
