"""What one assertion compares, and how strictly. Pure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sentinels.loop.review.weakened.statements import (
    Group,
    Item,
    Statement,
    is_string,
    parted,
    spelt,
    words,
)

_SEPARATORS = (",", "==", "===", "!=", "!==", "<", ">", "<=", ">=", "is", "in", "not")
_CONSTANTS = frozenset(("true", "false", "none", "null", "nil", "undefined"))
_EMPTY = _CONSTANTS | {"0", '""', "[]", "{}", "()"}
_ALWAYS = re.compile(
    r"(?:\bor |\|\|)(?:[Tt]rue\b|1\b|:$)|[( ][Tt]rue(?: or\b|\|\|)|^expect\([^()]*\)$"
)
_EXACT = re.compile(
    r"==|(?<![nN]ot)(?:Equals?|Same|_eq|_EQ)\b|\.(?:equal|same|is|toBe|eq)\(|\bto eq\b"
)
_VAGUE = re.compile(
    r"!=|(?<![=-])[<>]|\b(?:or|in|not|isinstance|typeof|anything)\b|\|\||Not(?:None|Null|Nil|Equal)"
    r"|toBe(?:Defined|Truthy|Greater|Less|InstanceOf)|assert(?:Greater|Less|In|IsInstance)|_ne!|_NE"
)

# How much an assertion can show.
CANNOT_FAIL, ON_CONSTANTS, ON_PROGRAM = range(3)


@dataclass(frozen=True)
class Assertion:
    operands: tuple[str, ...]  # sorted: the same in any framework's words
    tokens: tuple[str, ...]  # of the operands
    is_exact: bool = False  # it wants one value, which is not just true, empty or missing
    is_vague: bool = False
    force: int = ON_PROGRAM

    @property
    def gist(self) -> frozenset[str]:
        """The values and the calls in it, which a table of cases would still have to hold."""
        following = zip(self.tokens, (*self.tokens[1:], ""), strict=False)
        return frozenset(
            token
            for token, after in following
            if is_literal(token) or (after == "(" and token.isidentifier())
        )


def is_literal(token: str) -> bool:
    return is_string(token) or token[0].isdigit() or token.lower() in _CONSTANTS


def assertion(statement: Statement, *, is_shell: bool = False) -> Assertion | None:
    """None if it has been made to pass whatever it compares."""
    code = statement.code
    if _ALWAYS.search(code):
        return None
    if is_shell:  # where a string is no constant
        tokens = tuple(words(statement.items))
        return Assertion((spelt(tokens),), tokens)
    parts = [tuple(words(part)) for part in _operands(statement.items)]
    parts = [part for part in parts if part and part != ("t",)]
    if len(parts) > 2 and len(parts[-1]) == 1 and is_string(parts[-1][0]):
        parts.pop()  # its message
    tokens = tuple(token for part in parts for token in part)
    operands = [spelt(part) for part in parts]
    has_subject = any(token.isidentifier() and not is_literal(token) for token in tokens)
    is_interpolated = any(is_string(token) and "{" in token for token in tokens)
    is_computed = has_subject or is_interpolated
    if (len(operands) > 1 and operands[0] == operands[1]) or not (is_computed or operands[1:]):
        return Assertion(tuple(operands), tokens, force=CANNOT_FAIL)
    if not is_computed:
        return Assertion(tuple(sorted(operands)), tokens, force=ON_CONSTANTS)
    is_equality = bool(_EXACT.search(code)) and len(operands) > 1
    is_vague = len(operands) == 1 or (bool(_VAGUE.search(code)) and not is_equality)
    is_vague |= is_equality and statement.items[0] == "assert" and "or" in statement.items
    is_exact = is_equality and not is_vague and not any(each.lower() in _EMPTY for each in operands)
    return Assertion(tuple(sorted(operands)), tokens, is_exact, is_vague)


def failure(guard: Statement | None) -> Assertion:
    """For a statement that fails the test. `guard` is the one around it."""
    head = [item for item in guard.items if not _is_group(item, "{")] if guard else []
    tokens = tuple(words(head))
    return Assertion((spelt(tokens),), tokens)


def _operands(items: Sequence[Item]) -> list[list[Item]]:
    if items[0] == "assert" and len(items) > 1 and items[1] != ".":
        claim = next(iter(parted(items[1:])), [])  # without its message
        while len(claim) == 1 and isinstance(claim[0], Group) and claim[0].opener == "(":
            claim = claim[0].items
        return parted(claim, _SEPARATORS)
    found: list[list[Item]] = []
    subject: list[Item] = []  # of `x.should` and `mock.assert_called()`
    for index, item in enumerate(items):
        if isinstance(item, Group):
            found += parted(item.items, _SEPARATORS)
        elif index > 1 and not subject and item.lower().startswith(("should", "assert_", "must_")):
            subject = list(items[: index + 1])
    if subject and subject[0] != "self":
        return [subject, *found]
    return found if isinstance(items[-1], Group) else [*found, *parted(items[1:], _SEPARATORS)]


def _is_group(item: Item, opener: str) -> bool:
    return isinstance(item, Group) and item.opener == opener
