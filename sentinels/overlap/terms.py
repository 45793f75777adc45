"""Reads prose into what can be compared: terms, identifiers and issue numbers.

The word lists are ordinary English and the vocabulary of asking for work on any code. Nothing in
them belongs to one project: what is common in a project is learnt from its board.
"""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

_GRAMMAR = """
    a about above after again against all already also although always am an and another any
    anything are aren around as at back be because been before being below between both but by can
    cannot could couldn did didn do does doesn doing don done down during each eg either else etc
    even ever every everything few first for from further had has have having he her here him his
    how however i ie if in instead into is isn it its itself just last let like ll many may maybe
    me might more most much must my next no nor not nothing now of off on once one ones only onto
    or other others otherwise our out over own per rather re rest same shall she should shouldn
    since so some something still such than that the their them then there therefore these they
    this those though through thus to too two under until up upon us ve very via was wasn we were
    what when where whether which while who whole why will with within without won would yet you
    your
"""
_CHORES = """
    add address adjust ahead allow apply approve better branch break broke broken bug build carry
    case change check chore ci clean cleanup close code codebase comment commit complete continue
    correct create current debug diff doc documentation ensure error explain fail failure feat
    feature feedback file find fine finish fix get give go good great help implement implementation
    improve investigate issue keep latest left lgtm lint linter look made main make master merge
    minor need new nice ok okay open pass plan please pr problem proceed project proper properly
    pull push readme rebase refactor remain remove repo repository rerun resolve resume review right
    run see show skip sound start step stuff suite summarise summarize summary support sure take
    task tell test thank thing think todo try typo unit update use used using want warning way wip
    work write wrong yeah yep yes
"""
# "Yes, please go on, thanks" and "fix the tests" in a few more languages.
_GO_ON = """
    bitte danke fortfahren ja mach weiter
    continua continúa continuar favor gracias las los obrigado por pruebas sí sigue sim
    continuez corrige les merci oui plaît te vous
    да дальше исправь пожалуйста продолжай спасибо тесты
"""

# Scripts written without spaces between words: kana, Han and Thai.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963])"
_TOKEN = re.compile(rf"[{_UNSPACED}]+|{_LETTER}+(?:(?:[.#/-]|::){_LETTER}+)*")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_QUALIFIER = re.compile(r"[.#/]|::")
_WORD_BREAK = re.compile(r"[_-]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_URL = re.compile(r"https?://\S+")
_ISSUE = re.compile(
    # A bare "#2" is more often an item of a list than an issue.
    r"(?:(?<![\w&])#(?=\d\d)|\b(?:fix|close|resolve)(?:e?[sd])? #"
    r"|\b(?:issues?|ticket|bug|gh|pr|pull|merge_requests)[ /#-]{1,2})"
    r"([1-9]\d{0,6})(?![\w%]|\.\d)",
    re.IGNORECASE | re.ASCII,
)
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_SUFFIXES = ("ations", "ation", "ating", "ated", "ates", "ate", "ings", "ing", "ions", "ion")
_ENDINGS = ("ies", "ied", "ers", "ie", "er", "ed", "es", "ly", "s", "e", "y")


@dataclass(frozen=True, slots=True)
class Term:
    key: str  # the same for every spelling and inflection
    written: str
    is_identifier: bool = False
    # A compound adds no word to its parts, and it takes several character pairs to say as much
    # as one word.
    words: float = 1.0


def issue_numbers(text: str) -> set[str]:
    """The issues and pull requests that the text mentions, each as `#123`."""
    return {f"#{number}" for number in _ISSUE.findall(text)}


def numbers(text: str) -> set[str]:
    """Every number and version in the text."""
    return set(_NUMBER.findall(text))


def terms(text: str) -> list[Term]:
    """The telling words of the text. An identifier counts whole and by its parts."""
    plain = _URL.sub(" ", unicodedata.normalize("NFKC", text))
    return [term for token in _TOKEN.findall(plain) for term in _read(token)]


def _stem(word: str) -> str:
    for suffix in _SUFFIXES + _ENDINGS:
        if word.endswith(suffix) and len(word) - len(suffix) >= 3 and not word.endswith("ss"):
            word = word.removesuffix(suffix)
            break
    # "mapping" and "map" must meet, so every doubled last letter is folded.
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


_GRAMMAR_WORDS = frozenset(_GRAMMAR.split())
_CHORE_STEMS = frozenset(map(_stem, (_CHORES + _GO_ON).split()))


@lru_cache(maxsize=8192)
def _read(token: str) -> tuple[Term, ...]:
    if _IS_UNSPACED.match(token):
        bigrams = (token[at : at + 2] for at in range(len(token) - 1))
        return tuple(Term(bigram, bigram, words=0.25) for bigram in bigrams)
    found = []
    for name in _QUALIFIER.split(token):
        words = [word.casefold() for word in _WORD_BREAK.split(name) if word]
        parts = [Term(_stem(word), word) for word in words if _is_telling(word)]
        is_identifier = "-" not in name
        if len(words) > 1 and (parts or is_identifier):
            found.append(Term(_stem("".join(words)), name, is_identifier, words=0))
        found += parts
    return tuple(found)


def _is_telling(word: str) -> bool:
    return not (
        len(word) < 2 or word.isdigit() or word in _GRAMMAR_WORDS or _stem(word) in _CHORE_STEMS
    )
