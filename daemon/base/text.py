"""Text on its way to a person."""

import difflib
import hashlib
import json
import secrets
import unicodedata
from collections.abc import Iterable

# Spelt out, a character takes eight. Beyond this many, as in a binary file, each takes one.
MOST_SPELT_OUT = 4000

_USUAL = bytes([*b"\n\t", *range(0x20, 0x7F)])
_UNSEEN = {"Cc", "Cf", "Cs", "Zl", "Zp", "Zs"}
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"
_ID_LETTERS = "23456789abcdefghjkmnpqrstuvwxyz"  # none that is misread on a phone


def visible(text: str) -> str:
    """Spell out characters that would hide, reorder or restyle what stands around them."""
    if text.isascii() and not text.encode().translate(None, _USUAL):
        return text
    letters = set(text)
    unseen = {letter for letter in letters if not letter.isprintable() and _is_unseen(letter)}
    unseen.update(letters.intersection(_BLANK_LETTERS))
    too_many = sum(map(text.count, unseen)) > MOST_SPELT_OUT
    for one in unseen:
        text = text.replace(one, "\ufffd" if too_many else f"⟨U+{ord(one):04X}⟩")
    return text


def visible_line(text: str) -> str:
    """For a name, which must not begin a line of its own."""
    return visible(text).replace("\n", "⟨U+000A⟩")


def _is_unseen(letter: str) -> bool:
    return letter not in "\n\t" and unicodedata.category(letter) in _UNSEEN


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def span(seconds: float) -> str:
    """A duration as people say it: 45s, 12m, 3h 5m, 2d 4h."""
    whole = round(seconds)
    if whole < 60:
        return f"{whole}s"
    if whole < 3600:
        return f"{whole // 60}m"
    if whole < 86400:
        return f"{whole // 3600}h {whole % 3600 // 60}m".removesuffix(" 0m")
    return f"{whole // 86400}d {whole % 86400 // 3600}h".removesuffix(" 0h")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of an "unknown name" message."""
    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=0)
    return f"; the nearest known name is {nearest[0]!r}" if nearest else ""


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def new_id(length: int = 6) -> str:
    return "".join(secrets.choice(_ID_LETTERS) for _ in range(length))


def is_like_an_id(word: str, length: int = 6) -> bool:
    return len(word) == length and set(word) <= set(_ID_LETTERS)
