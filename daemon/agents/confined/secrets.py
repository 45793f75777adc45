"""Which of the owner's variables a cell may see."""

import re
from collections.abc import Mapping

from daemon.base.masking import mask

_SECRET_NAME = re.compile(
    r"(^|_)((API|ACCESS|SECRET|PRIVATE)?KEYS?|(API|AUTH|ACCESS)?TOKEN|SECRETS?|\w*PASSW(OR)?D"
    r"|PASS(PHRASE)?|PWD|PAT|CREDENTIALS?|CREDS|AUTH(ORIZATION)?|BEARER|COOKIES?|HEADERS?|DSN"
    r"|WEBHOOK)(_|\d*$)",
    re.IGNORECASE,
)
_PLAIN_VALUE = re.compile(r"[a-z]{0,12}|\d{1,7}|/[a-z]+(/[\w./:@+-]*)?")


def is_plain(value: str) -> bool:
    """A word, a number or paths. In a place where people keep secrets, anything else may be one."""
    return bool(_PLAIN_VALUE.fullmatch(value))


def is_secret(name: str, value: str) -> bool:
    """By its name, or by a value that looks like a key or holds a password."""
    is_switch = value.lower() in ("", "0", "1", "true", "false")
    return not is_switch and (bool(_SECRET_NAME.search(name)) or mask(value) != value)


def public_variables(env: Mapping[str, str]) -> dict[str, str]:
    kept = ("PATH", "HOME")  # a folder's random name may look like a key
    return {k: v for k, v in env.items() if k in kept or not is_secret(k, v)}
