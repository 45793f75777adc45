"""What words may expand to: braces, the tilde, variables, splitting and patterns."""

import glob
import itertools
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from daemon.policy.shell.syntax import NotUnderstood, PastLimit, Substitution, Text, Variable, Word
from daemon.policy.work import WORD, Work

T = TypeVar("T")

MOST_READINGS = 64
MOST_WORDS = 1000
LONGEST_VALUE = 64 * 1024

_BRACES = re.compile(r"\{([^{},]*+,[^{}]*+|(\d{1,6})\.\.(\d{1,6}))\}")
_UNEXPANDED_BRACES = re.compile(r"[^{]*+\{(?>.*?(?:,|\.\.)).*\}", re.DOTALL)
_PATTERN = re.compile(r"[^*?]*+[*?]|[^\[]*+\[.*\]", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Arg:
    """One argument after expansion, with what is and is not known of it."""

    text: str
    pattern: bool = False  # `text` is a glob, and stands for any number of paths
    unknown: bool = False  # only the run will tell; `text` is then a sketch for people
    splits: bool = False  # unknown, and it may become several arguments
    found: bool = False  # a pattern for the output of a file search, hidden files included
    extended: bool = False  # a pattern with text added to each match, which then need not exist
    unquoted: bool = False  # a pattern from a variable, whose matches bash splits and matches anew
    downloaded: bool = False  # it came from the network, and must not be run


Value = tuple[Arg, ...]  # all that a variable or an output may be
Piece = tuple[Arg, bool]  # a part of a word, and whether it was quoted

UNKNOWN = Arg("…", unknown=True)
# A hash, a count or the like: it cannot name a secret or pass for an option. It may be empty.
INERT: Value = (Arg("0"), Arg(""))

Lookup = Callable[[Variable | Substitution], Value]


@dataclass(frozen=True)
class Site:
    """Where a command runs, and what it is fed."""

    cwd: str | None  # None: it could be anywhere
    stdin: Value | None = None


def readings(words: Iterable[Word], lookup: Lookup, home: str, work: Work) -> list[list[Arg]]:
    """Every list of arguments that the words may come to."""
    choices = []
    for word in words:
        work.spend(WORD)
        if len(word) == 1 and isinstance(only := word[0], Text) and _is_literal(only):
            choices.append([[Arg(only.text)]])
            continue
        for variant in _expand_braces(word, work):
            choices.append([_fields(pieces) for pieces in _pieces(variant, lookup, home, work)])
    if len(choices) > MOST_WORDS:
        raise PastLimit("too many arguments")
    return [list(itertools.chain(*choice)) for choice in _product(choices)]


def single(word: Word, lookup: Lookup, home: str, work: Work) -> Value:
    """A word that is neither split nor matched against files: an assigned value or a document."""
    pieces = _pieces(word, lookup, home, work)
    return tuple(_join([(arg, True) for arg, _ in each]) for each in pieces)


def modified(value: Value, modifiers: str) -> Value:
    """`$name:h` as bash reads it, and as zsh does."""
    alternatives = []
    for arg in value:
        as_text = replace(arg, text=arg.text + modifiers, extended=arg.pattern)
        # Of zsh's modifiers, only the head and the tail of a known path are worked out.
        followed = set(modifiers) <= set(":ht") and not (arg.unknown or arg.pattern)
        text = arg.text
        for letter in modifiers.replace(":", ""):
            head, tail = posixpath.split(text.rstrip("/") or text)
            text = (head or ".") if letter == "h" else tail
        alternatives += [as_text, Arg(text) if followed else replace(as_text, unknown=True)]
    return tuple(alternatives)


def _is_literal(part: Text) -> bool:
    return part.quoted or not re.search(r"[*?\[{~]|^=[^=]", part.text)


def _product(choices: Sequence[Sequence[T]]) -> list[tuple[T, ...]]:
    combined = list(itertools.islice(itertools.product(*choices), MOST_READINGS + 1))
    if len(combined) > MOST_READINGS:
        raise PastLimit("too many possible values")
    return combined


def _range(first: str, last: str) -> list[str]:
    """The items of `{1..9}`. A leading zero pads them all."""
    step = 1 if int(first) <= int(last) else -1
    width = max(len(first), len(last)) if re.search(r"\b0\d", f"{first} {last}") else 0
    return [f"{n:0{width}}" for n in range(int(first), int(last) + step, step)[: MOST_WORDS + 1]]


def _expand_braces(word: Word, work: Work) -> list[Word]:
    done: list[Word] = []
    pending = [word]
    while pending:
        if len(done) + len(pending) > MOST_WORDS:
            raise PastLimit("too many arguments")
        word = pending.pop()
        for index, part in enumerate(word):
            if isinstance(part, Text) and not part.quoted and (found := _BRACES.search(part.text)):
                items = _range(found[2], found[3]) if found[2] else found[1].split(",")
                work.spend(len(items) * (WORD + len(word) + len(part.text) // 20))
                head, tail = part.text[: found.start()], part.text[found.end() :]
                if index and not head and isinstance(word[index - 1], Variable):
                    raise NotUnderstood("braces that change a variable's name")
                pending += [
                    (*word[:index], Text(head + item + tail, quoted=False), *word[index + 1 :])
                    for item in reversed(items)
                ]
                break
        else:
            unquoted = "".join(p.text for p in word if isinstance(p, Text) and not p.quoted)
            if _UNEXPANDED_BRACES.match(unquoted):
                raise NotUnderstood("a brace expansion")
            done.append(word)
    return done


def _pieces(word: Word, lookup: Lookup, home: str, work: Work) -> list[list[Piece]]:
    """Each way in which the word's variables and substitutions may turn out."""
    choices: list[list[Piece]] = []
    for index, part in enumerate(word):
        if not isinstance(part, Text):
            value = lookup(part)
            choices.append([(arg, part.quoted) for arg in value])
            if isinstance(part, Variable) and not part.quoted:  # zsh neither splits nor matches it
                choices[-1] += [(arg, True) for arg in value if _bash_would_split(arg)]
        elif index or part.quoted or not _is_looked_up(word, part):
            choices.append([(Arg(part.text), part.quoted)])
        elif part.text == "~" or part.text.startswith("~/"):
            choices += [[(Arg(home), True)], [(Arg(part.text[1:]), False)]]
        else:  # ~user and ~-, and zsh's =program
            choices.append([(replace(UNKNOWN, text=part.text), True)])
    if sum(len(arg.text) for choice in choices for arg, _ in choice) > LONGEST_VALUE:
        raise PastLimit("a value that grows too long")  # as a=$a$a does, repeated
    alternatives = [list(choice) for choice in _product(choices)]
    for pieces in alternatives:
        blanks = sum(len(arg.text.split()) for arg, quoted in pieces if not quoted)
        work.spend(WORD * (1 + blanks) + sum(3 + len(arg.text) // 20 for arg, _ in pieces))
    return alternatives


def _is_looked_up(word: Word, first: Text) -> bool:
    """It begins with a tilde, or with the `=` by which zsh names a program's path."""
    return bool(re.match(r"~|=[^=~]", first.text)) or (first.text == "=" and len(word) > 1)


def _bash_would_split(arg: Arg) -> bool:
    return not (arg.unknown or arg.pattern) and re.search(r"[ \t\n*?\[]", arg.text) is not None


def _fields(pieces: list[Piece]) -> list[Arg]:
    """Split a word at the blanks of its unquoted pieces."""
    fields: list[list[Piece]] = [[]]
    for arg, quoted in pieces:
        if quoted or arg.unknown or arg.pattern:
            fields[-1].append((arg, quoted))
            continue
        for index, text in enumerate(re.split(r"[ \t\n]+", arg.text)):
            if index:
                fields.append([])
            if text:
                fields[-1].append((Arg(text), False))
    return [_join(field) for field in fields if field]


def _join(pieces: list[Piece]) -> Arg:
    """Make one argument of these pieces. It is unknown if one is, or if patterns are mixed in."""
    args = [arg for arg, _ in pieces]
    first, *added = [arg for arg in args if arg.text] or [Arg("")]
    tail = "".join(arg.text for arg in added)
    plain = not any(arg.unknown or arg.found for arg in args)
    if first.pattern and plain and re.fullmatch(r"[\w./-]+", tail):  # as "$folder/package.json"
        return replace(first, text=first.text + tail, extended=True)
    if any(arg.unknown for arg in args) or (any(arg.pattern for arg in args) and added):
        return Arg(
            "".join(arg.text for arg in args),
            unknown=True,
            splits=any((arg.unknown or arg.pattern) and not quoted for arg, quoted in pieces),
            downloaded=any(arg.downloaded for arg in args),
        )
    for arg, quoted in pieces:
        if arg.pattern:
            return arg if quoted else replace(arg, unquoted=True)
    if _PATTERN.match("".join(arg.text for arg, quoted in pieces if not quoted)):
        escaped = (glob.escape(arg.text) if quoted else arg.text for arg, quoted in pieces)
        return Arg("".join(escaped), pattern=True)
    return Arg("".join(arg.text for arg in args), downloaded=any(arg.downloaded for arg in args))
