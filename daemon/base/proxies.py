"""Which proxy leads to an address, by the variables that curl and its like read.

httpx can read them itself, but fails on values that are common: `socks://`, which GNOME sets, an
IPv6 range in NO_PROXY, or a bad value in a variable that the address would not even use.
"""

import contextlib
import ssl
import urllib.request
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from daemon.base.errors import ConfigError
from daemon.base.masking import remember_secret

if TYPE_CHECKING:
    import httpx

_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_SCHEMES = ("http", "https", "socks5", "socks5h")


def proxy_for(url: str, env: Mapping[str, str] | None = None) -> str | None:
    """The proxy's address, or None for a direct connection. Raises ConfigError for a bad value.

    `env` stands in for the daemon's own environment.
    """
    target = urlsplit(url)
    proxies = urllib.request.getproxies() if env is None else _proxies_in(env)
    kind = target.scheme if target.scheme in proxies else "all"
    if kind not in proxies or is_loopback(url):
        return None
    if _is_exempt(target.netloc.rpartition("@")[2], None if env is None else proxies):
        return None
    try:
        return _usable(proxies[kind].strip())
    except ValueError:
        # Neither the value nor the parser's words are shown: both may hold the password.
        raise ConfigError(
            f"{kind.upper()}_PROXY (or {kind}_proxy) is no proxy that nightdesk can use: expected "
            "http://, https:// or socks5://, then [USER:PASSWORD@]HOST[:PORT], with any of "
            "/ ? # in the password percent-encoded"
        ) from None


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in _LOOPBACK


@contextlib.asynccontextmanager
async def get_through(
    proxy: str | None, url: str, certificates: ssl.SSLContext
) -> AsyncIterator["httpx.Response"]:
    """A GET whose body is not yet read. It follows no redirect, and the caller limits its time."""
    import httpx  # slow to import, and most daemons never need it here

    async with (
        httpx.AsyncClient(
            proxy=proxy, verify=certificates, trust_env=False, timeout=None
        ) as client,
        client.stream("GET", url) as reply,
    ):
        yield reply


def _proxies_in(env: Mapping[str, str]) -> dict[str, str]:
    """By scheme, with the exceptions under "no". A name in lower case wins."""
    kinds = ("http", "https", "all", "no")
    values = {kind: env.get(f"{kind}_proxy") or env.get(f"{kind.upper()}_PROXY") for kind in kinds}
    return {kind: value for kind, value in values.items() if value}


def _is_exempt(host: str, proxies: dict[str, str] | None) -> bool:
    if proxies is None:
        return bool(urllib.request.proxy_bypass(host))
    return bool(urllib.request.proxy_bypass_environment(host, proxies))  # type: ignore[attr-defined]


def _usable(value: str) -> str:
    proxy = urlsplit(value if "://" in value else f"http://{value}")
    scheme = "socks5" if proxy.scheme == "socks" else proxy.scheme
    # An @ after the host means that a / ? or # in the password has ended the host too early.
    cut_short = "@" in proxy.path + proxy.query + proxy.fragment
    if scheme not in _SCHEMES or not proxy.hostname or proxy.port == 0 or cut_short:
        raise ValueError
    if not proxy.netloc.isprintable() or " " in proxy.hostname:
        raise ValueError
    proxy.hostname.encode("idna")  # a ValueError for what cannot be a host's name
    if proxy.password:
        remember_secret(proxy.password)
        remember_secret(unquote(proxy.password))
    return f"{scheme}://{proxy.netloc}"
