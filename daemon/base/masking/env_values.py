"""Picks from the text of a .env the values that are worth masking.

Such a file also holds settings. Masking `development` or `3000` everywhere would protect nothing,
and make every card and log hard to read.
"""

import io
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

from dotenv.parser import parse_stream

from daemon.base.masking.known import SHORTEST
from daemon.base.masking.names import strength
from daemon.base.masking.words import PIECE, is_path, is_random, reads_as_command, word_set

LONGEST = 4096  # a longer value is learnt in parts

_COMMON = word_set("""
    development production staging testing localhost default enabled disabled verbose warning
    critical password secret changeme example postgres postgresql database mongodb mariadb sqlite
    rabbitmq memcached elasticsearch filesystem undefined required optional docker administrator
""")
_NAMES_A_SETTING = re.compile(
    r"""(?:^|_)(?:ENV|ENVIRONMENT|STAGE|MODE|LEVEL|HOST|HOSTNAME|DOMAIN|PORT|NAME|TITLE|USER|USERNAME
        |DB|DATABASE|SCHEMA|TABLE|BUCKET|QUEUE|REGION|ZONE|TZ|TIMEZONE|LANG|LOCALE|DIR|PATH|FILE
        |DRIVER|CONNECTION|ADAPTER|BACKEND|PROVIDER|ENGINE|MODEL|MODULE|VERSION|IMAGE|TAG|BRANCH
        |PROJECT|NAMESPACE|PROFILE|PREFIX|FORMAT|TYPE|COMMAND|CMD|OPTIONS|OPTS|FLAGS|ARGS)S?$""",
    re.VERBOSE | re.IGNORECASE,
)
# A host, a mail address, or the name of a file.
_ADDRESS = re.compile(r"(?:[\w.+-]++@)?(?:[a-z0-9_-]++\.)++[a-z]{2,5}(?::\d++)?")
_SETTING = re.compile(
    r"""[\d.:,_ -]{1,11}[a-zA-Z]{0,3} | \d++\.[\d.]++(?::\d++)?   # numbers, versions, addresses
      | [a-z]++:\d++ | [A-Z]?[a-z]{1,9} | [a-z]{2}-[a-z]++-\d | \w++(?:/[\w.-]++)++/?""",
    re.VERBOSE,
)
# An option or a destroying verb, which a person must be able to read on a card.
_ACTION = re.compile(
    r"^-|(?:^|[ _:-])(?:drop|delete|destroy|wipe|purge|prune|reset|force|fresh|flush)(?:$|[ _:-])"
)
_URL = re.compile(r"[a-z][\w+:.-]{0,30}://(?:[^\s:/@]*+:(\S+)@)?", re.IGNORECASE)
_WORD = re.compile(r"[\w+%-]{12,}")


def secret_values(text: str) -> list[str]:
    """In each form in which they may turn up. Those with a secret's name come first."""
    lines = [
        (entry.key, line.strip())
        for entry in parse_stream(io.StringIO(text))
        if entry.key and entry.value
        for line in entry.value.splitlines()
    ]
    lines.sort(key=lambda line: strength(line[0]) != "strong")
    forms = (
        form
        for name, value in lines
        for secret in _secrets(name, value, has_secret_name=strength(name) == "strong")
        if len(secret) >= SHORTEST and secret.lower() not in _COMMON
        for form in _forms(secret)
    )
    return [form for form in dict.fromkeys(forms) if len(form) >= SHORTEST]


def _forms(secret: str) -> Iterator[str]:
    """As it is, as it stands in JSON, and as it stands in a URL."""
    for form in (secret, json.dumps(secret, ensure_ascii=False)[1:-1], quote(secret, safe="")):
        for start in range(0, len(form), LONGEST):
            yield form[start : start + LONGEST]


def _secrets(name: str, value: str, *, has_secret_name: bool) -> Iterator[str]:
    """The value, or else those parts of it that are no address and no command."""
    if is_path(value):
        return
    url = _URL.match(value)
    if url:
        password = url[1]
        if password and not password.startswith("$"):
            yield from (password, unquote(password))
        path = value[url.end() :].partition("/")[2]
        yield from filter(is_random, _WORD.findall(path))
    elif value.startswith(("${", "-----")) or reads_as_command(value):
        yield from filter(is_random, _WORD.findall(value))
    elif _is_secret(name, value, has_secret_name=has_secret_name):
        yield value
        # An agent may write a special character in another way than the file does.
        yield from (piece for piece in PIECE.findall(value) if len(piece) > 7 and is_random(piece))


def _is_secret(name: str, value: str, *, has_secret_name: bool) -> bool:
    if is_random(value):
        return has_secret_name or (len(value) > 7 and not _ADDRESS.fullmatch(value))
    if _ACTION.search(value) or _ADDRESS.fullmatch(value):
        return False
    if has_secret_name:
        return True
    return len(value) > 7 and not _NAMES_A_SETTING.search(name) and not _SETTING.fullmatch(value)
