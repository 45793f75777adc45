"""What an address means, and which names may be used."""

import re
import unicodedata
from dataclasses import dataclass

from daemon.plugin import Invalid

EVERYONE = "*"
OWNER = "owner"
SESSION = "@session:"

_RESERVED = {
    "leader",
    "fleet",
    "hq",
    "mailbox-bridge",
    "mailbox-bridge-watchdog",
    "tech-stack-consumer",
}


@dataclass(frozen=True)
class Reader:
    """Someone who reads mail, with every address that stands for them."""

    names: tuple[str, ...]  # the one in use first. A conversation has two, which share receipts
    groups: tuple[str, ...] = ()  # roles and sessions whose mail it gets

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def addresses(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.names, *self.groups, EVERYONE)))

    @property
    def is_leader(self) -> bool:
        return base(self.name).lower() == "leader"


def base(name: str) -> str:
    """`worker`, of `worker@a1` or `worker#4711`."""
    return re.split("[@#]", name)[0]


def normalized(to: str) -> str:
    """An address as it is stored."""
    if to.lower() in ("@session", SESSION):
        raise Invalid("to: a session is addressed as @session:ID")
    return {"all": EVERYONE, OWNER: OWNER}.get(to.lower(), to)


def is_crowd(to: str) -> bool:
    return to == EVERYONE or to.startswith(SESSION)


def is_one_agent(to: str) -> bool:
    """A bare name may be one agent's id as well as a role, so it does not count."""
    return base(to) != to and not is_crowd(to)


def poses_as_owner(name: str) -> bool:
    """Would it read as "owner", whatever its case, accents or invisible characters?"""
    letters = base(unicodedata.normalize("NFKD", name)).casefold()
    return "".join(filter(str.isalnum, letters)) == OWNER


def check_not_reserved(field: str, name: str) -> None:
    if name.partition("@")[0].lower() in _RESERVED or name.lower() in (EVERYONE, "all"):
        raise Invalid(f"{field}: the name {name!r} is reserved")
