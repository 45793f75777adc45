"""Who is speaking."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from typing import Literal

from daemon.base.clock import Clock
from daemon.base.errors import Invalid, NotFound, Refusal
from daemon.base.home import Home
from daemon.base.masking import remember_secret
from daemon.events.kinds import TokenAdded, TokenRevoked
from daemon.events.log import Events
from daemon.store.database import Store


@dataclass(frozen=True)
class Principal:
    """The caller of a route. An agent may ask, and only the owner may decide."""

    role: Literal["nobody", "agent", "owner"]
    name: str = ""  # a named token's name
    host: str = ""  # empty on the daemon's machine
    by: str = "api"  # how the audit log names an owner's decision
    run: str = ""  # it has come through the door of this confined run


@dataclass(frozen=True, kw_only=True)
class NamedToken:
    name: str
    digest: str
    local: bool
    created: float

    @property
    def principal(self) -> Principal:
        # A tunnel makes every machine look like loopback, so a token is remote unless declared.
        return Principal("agent", self.name, host="" if self.local else self.name)


def _digest(token: str) -> str:
    # Tokens are looked up by digest, so the time that a comparison takes tells nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Tokens:
    """The two tokens in the home, and the named ones, of which only a digest is stored."""

    def __init__(self, home: Home, store: Store, events: Events, clock: Clock) -> None:
        self._store = store
        self._events = events
        self._clock = clock
        self._known: dict[str, Principal] = {}  # by digest
        for principal in (Principal("owner"), Principal("agent")):
            token = home.token(principal.role)
            remember_secret(token)
            self._known[_digest(token)] = principal
        self.shared = home.token("agent")
        for named in self.all():
            self._known[named.digest] = named.principal

    def identify(self, token: str) -> Principal | None:
        return self._known.get(_digest(token))

    def all(self) -> list[NamedToken]:
        return [
            NamedToken(
                name=row["name"],
                digest=row["digest"],
                local=bool(row["local"]),
                created=row["created"],
            )
            for row in self._store.all("SELECT * FROM tokens ORDER BY name")
        ]

    def add(self, name: str, *, local: bool) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][\w.@#-]{0,63}", name, re.ASCII):
            raise Invalid("a name is up to 64 letters, digits and . _ - @ #")
        if name.lower() in ("owner", "script", "all"):
            raise Invalid(f"the name {name!r} is reserved")
        if self._store.one("SELECT 1 FROM tokens WHERE name = ?", (name,)):
            raise Refusal(f"there is already a token named {name!r}; revoke it first")
        token = f"ndk_{secrets.token_urlsafe(32)}"
        named = NamedToken(name=name, digest=_digest(token), local=local, created=self._clock())
        with self._store.transaction(durable=True):
            self._store.insert("tokens", **vars(named))
            self._events.emit("tokens", TokenAdded(local=local), name)
        self._known[named.digest] = named.principal
        return token

    def revoke(self, name: str) -> None:
        digest = self._store.value("SELECT digest FROM tokens WHERE name = ?", (name,))
        if digest is None:
            raise NotFound(f"there is no token named {name!r}")
        with self._store.transaction(durable=True):
            self._store.execute("DELETE FROM tokens WHERE name = ?", (name,))
            self._store.after_commit(lambda: self._known.pop(digest))
            self._events.emit("tokens", TokenRevoked(), name)
