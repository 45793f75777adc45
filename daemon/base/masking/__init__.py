"""Takes secrets out of text before it is stored, logged or shown.

A secret is found by its shape (`shapes`), by the name before it (`names`), by the place that a
protocol or a program gives it (`places`), or because its value is known (`known`). People approve
commands by reading the masked text, so `reading` keeps whatever may be code in sight. A mask never
covers white space, a quote or a character that means something to the shell.

Each finder yields spans of the text, and they are all covered at the end. `words` has the tests of
a single value that the finders share, and `env_values` picks from a .env what `known` is to learn.

All of it takes time in proportion to the text.
"""

import re
from typing import Any

from daemon.base.masking import known, names, places, shapes
from daemon.base.masking.known import adopt_secrets, keys_in, known_secrets, remember_secret
from daemon.base.masking.reading import Reading
from daemon.base.masking.words import MASK, PIECE, Span, is_random
from daemon.base.text import shorten

__all__ = [
    "MASK",
    "adopt_secrets",
    "excerpt",
    "keys_in",
    "known_secrets",
    "mask",
    "mask_card",
    "mask_data",
    "mask_repeats",
    "random_secrets_in",
    "remember_secret",
    "secrets_repeated",
    "words_from",
]

_SHORTEST = 6  # no shorter text holds a secret and what gives it away


def mask(text: str) -> str:
    """For code, output and whatever else is stored or logged."""
    return _masked(Reading(text, "lines"))


def mask_card(text: str, language: str = "") -> str:
    """For a call that a person decides on. No value from a project's .env hides what it does."""
    if language == "markdown":
        return _masked(Reading(text, "prose"))
    return _masked(Reading(text, "lines" if language == "diff" else "shell", on_card=True))


def secrets_repeated(command: str, about: str) -> set[str]:
    """The beginnings of the command's secrets that a text about it holds too.

    Quoted without the flag or the name that gave it away, a secret is one that `mask` would miss.
    """
    spans = _secret_spans(Reading(command, "shell", on_card=True))
    beginnings = {command[start:end][:12] for start, end in spans if end - start > 3}
    shown = _cover(command, spans)
    return {secret for secret in beginnings if secret in about and secret not in shown}


def words_from(beginnings: set[str]) -> re.Pattern[str]:
    """Matches each of these, of which there is at least one, up to the end of its word."""
    return re.compile(rf"(?:{'|'.join(map(re.escape, beginnings))})[^\s`]*")


def mask_repeats(command: str, about: str) -> str:
    """A text about the command, without the command's secrets."""
    secrets = secrets_repeated(command, about)
    return words_from(secrets).sub(MASK, about) if secrets else about


def random_secrets_in(text: str) -> set[str]:
    """What `mask` would cover and also looks random, so that it is no word of some code."""
    pieces = (text[start:end] for start, end in _secret_spans(Reading(text, "lines")))
    return set(filter(is_random, pieces))


def excerpt(text: str, limit: int) -> str:
    """Mask, then shorten: a secret that is cut in half would no longer be recognised."""
    return shorten(_masked(Reading(text[: limit + 8192], "prose")), limit)


def mask_data(value: Any) -> Any:
    """A copy of JSON-like data with every string masked."""
    if isinstance(value, str):
        # Programs act on fields such as an agent's name, which a .env may happen to hold too.
        return value if len(value) < _SHORTEST or known.is_project_word(value) else mask(value)
    if isinstance(value, dict):
        return {key: _mask_field(key, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_data(item) for item in value]
    return value


def _mask_field(key: object, value: Any) -> Any:
    """A key such as API_KEY gives its value away, whatever that looks like."""
    is_variable = isinstance(key, str) and key.isupper() and isinstance(value, str)
    if is_variable and names.strength(str(key)) == "strong":
        return PIECE.sub(MASK, value)
    return mask_data(value)


def _masked(reading: Reading) -> str:
    return _cover(reading.text, _secret_spans(reading))


def _secret_spans(reading: Reading) -> list[Span]:
    text = reading.text
    if len(text) < _SHORTEST:
        return []
    return [*known.find(reading), *shapes.find(text), *names.find(reading), *places.find(reading)]


def _cover(text: str, spans: list[Span]) -> str:
    """Spans that touch or overlap get one mask."""
    kept: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not kept:
            kept.append(text[done:start])
        done = max(done, end)
    return MASK.join([*kept, text[done:]])
