"""Takes secrets out of text before it is stored, logged or shown.

People approve commands by reading the masked text, so a mask must never cover code. No masked
stretch holds white space, a quote or a character that means something to the shell, and a value
stays visible where the same text goes on to run it.
"""

import re
from typing import Any

from daemon.text import shorten

MASK = "[masked]"

_VALUE = r"""[^\s'"`$;|&<>()\\]"""
_SHAPES = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        (?P<kind>sk-ant-|sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-
            |xapp-|ndk_|npm_|pypi-|hf_|AIza|GOCSPX-|dop_v1_|shpat_|tskey-|AGE-SECRET-KEY-)[\w-]{16,}
      | (?:SG|ya29)\.[\w.-]{20,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}
      | eyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]*
    )
    | (?<!\d)\d{5,16}(?::|%3A)[\w-]{30,}
    | (?<=://)[\w-]{20,}(?=@)
    | (?<=hooks\.slack\.com/services/)[\w/]{20,}""",
    re.VERBOSE | re.ASCII,
)
_PLACES = re.compile(
    rf"""(?P<lead>
        \b(?i:authorization:[ ]*(?:bearer|basic|token))[ ]+(?={_VALUE}{{6}})
      | \bBearer[ ]+(?={_VALUE}{{12}})
      | ://[^\s:/@]{{0,200}}:(?={_VALUE}{{1,200}}@)
      | \bcurl\b[^\n;|&]{{0,400}}?[ ](?:-u|--user)[ =]?['"]?[\w.@-]{{1,100}}:
      | \b(?:mysql|mysqldump|mariadb)\b[^\n;|&]{{0,400}}?[ ]-p['"]?
      | \b(?:sshpass|docker[ ]login[^\n;|&]{{0,200}}?)[ ]-p[ ]?['"]?
      | [ ]--(?:password|passwd|token|api-key|secret|client-secret|access-token)[ =]['"]?(?!-)
    )(?P<value>{_VALUE}+)""",
    re.VERBOSE,
)
_NAMED = re.compile(
    rf"""(?P<name>(?i:secret|token|passw(?:or)?d|passphrase|_pass|_pwd|credentials?
            |(?:api|access|private|secret|signing|encryption)[_-]?key)(?:[_-][\w-]{{1,30}})?)
        (?P<sign>['"]?[ ]?[=:][ ]?['"]?)(?P<value>{_VALUE}{{4,}}+)(?!\()""",
    re.VERBOSE,
)
_KEY_BLOCK = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----[^-]*")
_KEY_LINE = re.compile(r"(?<!\\)(?:[A-Za-z0-9+/]{40,}={0,2}|[A-Za-z0-9+/]{4,39}={1,2})")
_RUN_VARIABLE = re.compile(
    r"""(?:^|[\n;|&(`{]|\b(?:eval|exec|source|sudo|env|xargs|time|nohup|command|then|do|else
        |(?:ba|z|da)?sh)[ ]|[ ]-c[ ])[ \t]{0,40}["']?\$\{?(\w+)""",
    re.VERBOSE,
)

_known: set[str] = set()


def remember_secret(secret: str) -> None:
    """Mask this exact value from now on, whatever it looks like."""
    if len(secret) >= 6 and re.fullmatch(f"{_VALUE}+", secret):
        _known.add(secret)


def known_secrets() -> frozenset[str]:
    """What another process must be given, through `remember_secret`, to mask as this one does."""
    return frozenset(_known)


def mask(text: str) -> str:
    for secret in tuple(_known):
        text = text.replace(secret, MASK)
    if "PRIVATE KEY" in text:
        text = _KEY_BLOCK.sub(lambda block: _KEY_LINE.sub(_mask_key_line, block[0]), text)
    text = _SHAPES.sub(lambda found: (found["kind"] or "") + MASK, text)
    text = _PLACES.sub(_mask_place, text)
    run = set(_RUN_VARIABLE.findall(text)) if "$" in text else set()
    return _NAMED.sub(lambda found: _mask_named(found, run), text)


def excerpt(text: str, limit: int) -> str:
    """Mask, then shorten: a secret that is cut in half would no longer be recognised."""
    return shorten(mask(text[: limit + 8192]), limit)


def mask_data(value: Any) -> Any:
    """A copy of JSON-like data with every string masked."""
    if isinstance(value, str):
        return mask(value) if len(value) > 5 else value
    if isinstance(value, dict):
        return {key: mask_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_data(item) for item in value]
    return value


def _mask_key_line(found: re.Match[str]) -> str:
    line = found[0]
    # A long path is made of the same letters as a key, but has few capitals.
    random = sum(letter.isupper() for letter in line) * 6 > len(line)
    return MASK if random or line.endswith("=") else line


def _mask_place(found: re.Match[str]) -> str:
    if found["lead"].startswith("://"):
        return f"{found['lead']}{MASK}@{found['value'].rpartition('@')[2]}"
    return found[0] if _is_path(found["value"]) else found["lead"] + MASK


def _mask_named(found: re.Match[str], run: set[str]) -> str:
    name, sign, value = found["name"], found["sign"], found["value"]
    quoted = sign[-1] in "'\""
    if sign.strip("'\"") == "= " or _is_path(value) or MASK in value:
        return found[0]  # `TOKEN= rm` runs rm
    if any(variable.endswith(name) for variable in run):
        return found[0]
    # `token = request.token` and `token=token` are source code, not secrets.
    literal = quoted or (sign == "=" and name.isupper()) or any(c.isdigit() for c in value)
    return name + sign + MASK if literal else found[0]


def _is_path(value: str) -> bool:
    return value.startswith(("./", "../", "~/")) or (value[0] == "/" and value.islower())
