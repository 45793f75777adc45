"""Hosts, as the owner lists them and as a sandbox asks for them."""

import contextlib
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator

from daemon.config.fields import Texts
from daemon.events.kinds import NetworkEvent, NetworkFailed, NetworkReached, NetworkRefused
from daemon.network.addresses import LOCALHOST, Address, read_address

# failed: it was allowed, and did not answer.
Outcome = Literal["reached", "refused", "failed"]

ANY = "*"
DEFAULT_PORTS = {"http": 80, "https": 443}

_AUTHORITY = re.compile(r"(?:\[(?P<bracketed>[^\]]*:[^\]]*)\]|(?P<name>[^:]*))(?::(?P<port>.*))?")
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*://)?(?:[^/?#]*@)?([^/?#]*)(.*)", re.I | re.S)
_SPELLED_OUT = re.compile(
    r"(?:(https?)://(?:[^\s/@]*@)?)?(?<![\w.-])"
    r"(localhost|[1-9]\d{0,2}(?:\.\d{1,3}){3}|\[[0-9a-f]*:[0-9a-f:]+\])(:\d+)?(?![\w:-]|\.\w)",
    re.I,
)
_EXPECTED = 'expected a host such as "example.com", "*.example.com" or "10.0.0.5:8080"'


@dataclass(frozen=True)
class Host:
    """A name or an address, in its one spelling. In a list it may be `*.NAME` or `*`."""

    name: str
    port: int | None = None  # None: any

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    @functools.cached_property
    def addresses(self) -> tuple[Address, ...]:
        """What it spells out. A name that would have to be looked up spells none."""
        if self.name == "localhost":
            return LOCALHOST
        address = read_address(self.name)
        return (address,) if address else ()

    def names(self, address: Address, port: int | None) -> bool:
        """Without a port, `localhost` is a name like any other, and names no address."""
        return address in self.addresses and self.port in (None, port) and self != _BARE_LOCALHOST

    def covers(self, wanted: "Host") -> bool:
        if self.port not in (None, wanted.port):
            return False
        if self.name == ANY:
            return True
        if wanted.addresses:
            return any(address in self.addresses for address in wanted.addresses)
        if self.name.startswith("*."):
            return wanted.name.endswith(self.name[1:])
        return wanted.name == self.name


_BARE_LOCALHOST = Host("localhost")


@dataclass(frozen=True)
class Visit:
    """What came of asking for a host."""

    host: Host
    outcome: Outcome
    why: str = ""

    def event(self, *, step: str, run: str | None = None, job: str | None = None) -> NetworkEvent:
        kind = {"reached": NetworkReached, "refused": NetworkRefused, "failed": NetworkFailed}
        return kind[self.outcome](
            host=self.host.name, port=self.host.port, run=run, job=job, step=step, why=self.why
        )


class Refused(Exception):
    """The sandbox may not go there. The text is for whoever tried, and for the owner."""


def read_host(authority: str, default_port: int | None = None) -> Host:
    """NAME[:PORT], as a program asks for it. Raises ValueError."""
    name, port = _split(authority)
    return Host(_one_spelling(name), port or default_port)


@functools.lru_cache(maxsize=4096)
def read_entry(text: str) -> Host:
    """An entry of `hosts`, which may be a pasted URL. Raises ValueError."""
    parts = _URL.fullmatch(text.strip())
    assert parts
    authority, rest = parts.groups()
    name, port = _split(authority)
    if name == ANY:
        return Host(ANY, port)
    is_wildcard = name.startswith(("*.", "."))
    name = name.partition(".")[2] if is_wildcard else name
    if "*" in name:
        raise ValueError('a * stands only for the start of a name, as in "*.example.com"')
    spelled = _one_spelling(name)
    if not read_address(spelled):
        return Host(f"*.{spelled}" if is_wildcard else spelled, port)
    if is_wildcard or ("://" not in text and re.fullmatch(r"/\d+", rest)):
        raise ValueError("a range of addresses cannot be listed; name each address")
    if ":" not in name and name.removesuffix(".") not in (spelled, "0.0.0.0"):
        raise ValueError('write an address as four plain numbers, such as "10.0.0.5"')
    return Host(spelled, port)


def read_entries(texts: Iterable[str]) -> list[Host]:
    return [read_entry(text) for text in texts]


def spelled_out_in(script: str) -> list[Host]:
    """The addresses that a command names. Loopback needs a port: it may mean the command's own."""
    found = []
    for scheme, name, port in _SPELLED_OUT.findall(script):
        with contextlib.suppress(ValueError):
            host = read_host(name + port, DEFAULT_PORTS.get(scheme.lower()))
            if host.port or not any(address.is_loopback for address in host.addresses):
                found.append(host)
    return found


def _split(authority: str) -> tuple[str, int | None]:
    if authority.count(":") > 1 and read_address(authority):
        return authority, None
    parts = _AUTHORITY.fullmatch(authority)
    if not parts:
        raise ValueError(_EXPECTED)
    name, port = parts["bracketed"] or parts["name"], parts["port"]
    if port is None:
        return name, None
    if not (re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 65536):
        raise ValueError("a port is a number from 1 to 65535; leave it out to allow them all")
    return name, int(port)


def _one_spelling(name: str) -> str:
    if not name.isascii():
        import idna  # its tables are large, and few names need them

        try:
            name = idna.encode(name, uts46=True).decode()
        except UnicodeError:
            raise ValueError(_EXPECTED) from None
    name = name.lower().removesuffix(".")
    is_name = len(name) <= 253 and _NAME.fullmatch(name)
    if (is_name or re.fullmatch(r"[0-9a-f.]*:[0-9a-f:.]+", name)) and (
        address := read_address(name)
    ):
        return str(address)
    if not is_name or name.rpartition(".")[2].isdecimal():
        raise ValueError(_EXPECTED)
    return name


def _checked(texts: tuple[str, ...]) -> tuple[str, ...]:
    entries = []
    for number, text in enumerate(texts, 1):
        try:
            entries.append(str(read_entry(text)))
        except ValueError as error:
            # A pasted URL may hold a password or a token.
            shown = "" if re.search(r"[@?]", text) else f" ({text[:80]!r})"
            raise ValueError(f"entry {number}{shown}: {error}") from None
    return tuple(dict.fromkeys(entries))


Hosts = Annotated[Texts, AfterValidator(_checked)]
