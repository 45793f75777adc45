"""Whether a request comes from the page itself, by the headers that no web page can forge."""

import re
from collections.abc import Mapping, Sequence

LOOPBACK = ("localhost", "127.0.0.1", "[::1]")

_ADDRESS = re.compile(r"([a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?")


def split_address(address: str) -> tuple[str, str]:
    """The name and port in a Host header. Both are empty if it is malformed."""
    found = _ADDRESS.fullmatch(address.lower())
    return (found[1], found[2] or "") if found else ("", "")


def check_hosts(hosts: tuple[str, ...]) -> tuple[str, ...]:
    """Each as NAME or NAME:PORT, also where it was copied from the address bar."""
    bare = tuple(re.sub(r"^https?://|/$", "", host.strip().lower()) for host in hosts)
    if not all(split_address(host)[0] for host in bare):
        raise ValueError('expected names such as "desk.example.org" or "desk.example.org:8443"')
    return bare


def is_own_host(host: str, listed: Sequence[str]) -> bool:
    """A name that merely resolves to this machine is foreign: that is how DNS rebinding looks.

    The port is not compared, because a tunnel may listen on any.
    """
    name, _ = split_address(host)
    listed_names = [split_address(address)[0] for address in listed]
    return bool(name) and (name in LOOPBACK or name in listed_names)


def is_own_page(headers: Mapping[str, str], listed: Sequence[str]) -> bool:
    """To a browser another port of this host is the same site, so SameSite does not stop it."""
    if headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
        return False
    if (origin := headers.get("Origin")) is None:
        return True
    scheme, _, address = origin.lower().partition("://")
    return scheme in ("http", "https") and address in (headers.get("Host", "").lower(), *listed)
