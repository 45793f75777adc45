"""A command line, reduced to the constructs that the policy understands."""

from dataclasses import dataclass, field
from typing import Literal


class NotUnderstood(Exception):
    """The text may mean something else to bash or zsh than it does here."""


class PastLimit(NotUnderstood):
    """It would have been understood, if it were smaller."""


@dataclass(frozen=True, slots=True)
class Text:
    """A literal part of a word."""

    text: str
    quoted: bool


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    quoted: bool
    altered: bool = False  # ${name#…}, ${name:-…} and the like
    modifiers: str = ""  # as in $name:h, which to bash is the value and then that text


@dataclass(frozen=True, slots=True)
class Substitution:
    """A command inside a word, as in `$(…)`."""

    script: "Node"
    quoted: bool
    as_file: bool = False  # <(…) and >(…)


Word = tuple[Text | Variable | Substitution, ...]


@dataclass(frozen=True, slots=True)
class Redirect:
    operator: str  # "<<" stands for every kind of here-document, and `target` is then its text
    target: Word


@dataclass(slots=True)
class Simple:
    """One command. With no words, it only assigns or redirects."""

    assignments: list[tuple[str, Word]] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)
    doubt: NotUnderstood | None = None  # it is judged all the same


BlockKind = Literal[
    "group",  # its parts run in order
    "subshell",  # likewise, but what they change ends with it
    "maybe",  # any of its parts may be skipped
    "loop",  # its parts run any number of times
]


@dataclass(slots=True)
class Block:
    """Every compound command, reduced to how its parts may run."""

    kind: BlockKind
    parts: list["Node"]
    variable: str = ""  # a for loop's
    # What it loops over, or the words of a case or a test.
    words: list[Word] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)
    doubt: NotUnderstood | None = None  # its parts are judged all the same


@dataclass(slots=True)
class Chain:
    """Pipelines joined by && and ||. The first one's operator is empty."""

    links: list[tuple[str, list["Node"]]]
    negated: bool = False


Node = Simple | Block | Chain
