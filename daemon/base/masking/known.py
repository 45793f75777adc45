"""Secrets whose values are known: nightdesk's own, and those from projects' .env files.

Its own are masked wherever they stand. A project's are trusted less, since an agent can write a
command into a .env: on a card, one stays in sight where it says what the call does.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from daemon.base.masking.reading import Reading
from daemon.base.masking.words import PIECE, Span, is_random

SHORTEST = 6
MOST_PROJECT_VALUES = 4000

_BLOCK = 4  # bytes in the unsigned int that `_blocks` reads
_ENDING = 2 * _BLOCK - 1  # the shortest text that covers a whole block wherever it stands
# After a name's character, unless that ends an escaped line break or is a diff's sign.
_PART_OF_A_NAME = re.compile(r"(?<=[\w./-])(?<!\\[nt])(?<!\n-)")
_NAME_GOES_ON = re.compile(r"[\w/-]|\.\w")
_ASSIGNED = re.compile(r"""\b(\w++)=["']?\Z""")
_URL_PATH = re.compile(r"://[^\s/]++/\S*+\Z")
_SED_SCRIPT = re.compile(r"""\b(?:sed|perl) [^\n;|&]*?(?:['"]s?| s)/[^\n'"]*+\Z""")


@dataclass(frozen=True)
class KnownSecrets:
    """All values that are masked. It is replaced whole, so threads can read it without a lock."""

    own: frozenset[str] = frozenset()
    from_projects: tuple[str, ...] = ()  # oldest first

    def __reduce__(self) -> tuple[object, ...]:
        return KnownSecrets, (self.own, self.from_projects)  # a worker builds its own index

    @cached_property
    def project_words(self) -> frozenset[str]:
        """The projects' values that do not look random, and so may also be ordinary words."""
        return frozenset(value for value in self.from_projects if not is_random(value))

    def candidates(self, folded: str) -> set[str]:
        """The projects' values that may be in this text, found without a search for each.

        Cut the text into blocks of four. Wherever a value stands, its last seven characters cover
        one block whole, so each value is filed under the four blocks that this can be.
        """
        blocks = filter(self._index.__contains__, set(_blocks(folded.encode())))
        return self._short.union(*(self._index[block] for block in blocks))

    @cached_property
    def _short(self) -> set[str]:
        """The values that are too short to be sure to cover a block. They are always candidates."""
        return {value for value in self.from_projects if len(value) < _ENDING}

    @cached_property
    def _index(self) -> dict[int, list[str]]:
        index: dict[int, list[str]] = {}
        for value in self.from_projects:
            ending = value[-_ENDING:].encode("ascii", "replace").lower()
            for offset in range(len(ending) - _BLOCK + 1):
                index.setdefault(_blocks(ending[offset:])[0], []).append(value)
        return index


_known = KnownSecrets()


def remember_secret(secret: str) -> None:
    """Mask this exact value from now on, whatever it looks like."""
    if len(secret) >= SHORTEST and secret not in _known.own:
        adopt_secrets(replace(_known, own=_known.own | {secret}))


def remember_project_values(values: Iterable[str]) -> None:
    """A value that has left its file may still be valid, so only newer ones push it out."""
    fresh = dict.fromkeys(values)
    if fresh.keys() - _known.from_projects:
        kept = (value for value in _known.from_projects if value not in fresh)
        adopt_secrets(replace(_known, from_projects=(*kept, *fresh)[-MOST_PROJECT_VALUES:]))


def known_secrets() -> KnownSecrets:
    """What another process must be given, through `adopt_secrets`, to mask as this one does."""
    return _known


def adopt_secrets(secrets: KnownSecrets) -> None:
    global _known
    if secrets != _known:
        _known = secrets


def keys_in(text: str) -> set[str]:
    """The known values in it that look random, and so are there by no coincidence."""
    known = _known
    candidates = known.own | known.candidates(Reading(text, "lines").folded)
    return {value for value in candidates if value in text and is_random(value)}


def is_project_word(text: str) -> bool:
    return text in _known.project_words and " " not in text


def find(reading: Reading) -> Iterator[Span]:
    known = _known
    text = reading.text
    for secret in known.own:
        if secret in text:
            for start, end in _occurrences(text, secret):
                yield from _pieces(text, start, end)
    if not known.from_projects:
        return
    for value in known.candidates(reading.folded):
        is_word = value in known.project_words
        for start, end in _occurrences(text, value):
            if is_word and not _stands_alone(text, start, end):
                continue
            if not reading.on_card:
                yield from _pieces(text, start, end)
            elif not reading.says_what_runs(start, end):
                quote = text[start - 1] if start and text[start - 1] in "'\"" else ""
                assigned = _ASSIGNED.search(text, max(start - 40, 0), start) if is_word else None
                yield from reading.maskable(
                    start, end, quote=quote, name=assigned[1] if assigned else ""
                )


def _blocks(content: bytes) -> memoryview:
    return memoryview(content)[: len(content) // _BLOCK * _BLOCK].cast("I")


def _occurrences(text: str, value: str) -> Iterator[Span]:
    end = 0
    while (start := text.find(value, end)) >= 0:
        end = start + len(value)
        yield start, end


def _pieces(text: str, start: int, end: int) -> list[Span]:
    return [piece.span() for piece in PIECE.finditer(text, start, end)]


def _stands_alone(text: str, start: int, end: int) -> bool:
    """A word may also be part of a path, a host or a longer name, and is no secret there.

    Between the slashes of a URL's path or of a sed script, it still counts as standing alone.
    """
    if _PART_OF_A_NAME.match(text, start) or _NAME_GOES_ON.match(text, end):
        near = max(start - 200, 0)
        return any(place.search(text, near, start) for place in (_URL_PATH, _SED_SCRIPT))
    return True
