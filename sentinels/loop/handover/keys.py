"""Takes keys and tokens out of a history, since a confined run is to hold no credentials."""

import contextlib
import json
import re
from collections.abc import Iterator

from daemon.base.masking import keys_in, random_secrets_in

WITHHELD = "[a key that nightdesk has withheld]"

_NEEDS_ESCAPES = re.compile(r"""[\s"'\\]""")  # so replacing it might break the line's JSON
_OPAQUE = re.compile(r"[\w+/=-]{200,}")  # a signature or an image, which must stay exactly as it is


def without_keys(history: str) -> str:
    """Line by line, since one long search would hold the interpreter's lock."""
    return "\n".join(map(_clean, history.split("\n")))


def _clean(line: str) -> str:
    """In JSON, the line ends of a private key are escaped."""
    keys = {key.replace("\n", "\\n") for key in keys_in(line.replace("\\n", "\n"))}
    row: object = line
    with contextlib.suppress(ValueError, RecursionError):  # a history need not be JSON
        row = json.loads(line)
    for text in _texts(row):
        keys |= {key for key in random_secrets_in(text) if not _NEEDS_ESCAPES.search(key)}
    for key in sorted(keys, key=len, reverse=True):
        line = line.replace(key, WITHHELD)
    return line


def _texts(row: object) -> Iterator[str]:
    unread = [row]
    while unread:
        value = unread.pop()
        if isinstance(value, dict | list):
            unread.extend(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, str) and not _OPAQUE.fullmatch(value):
            yield value
