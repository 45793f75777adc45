"""The daemon's own connections to a vendor, made as the agent's program would make them."""

import asyncio
import contextlib
import functools
import http.cookiejar
import os
import ssl
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Any

from daemon.base.errors import ConfigError, Unreachable
from daemon.base.masking import excerpt
from daemon.base.proxies import proxy_for

if TYPE_CHECKING:
    import httpx

CONNECTING = 30.0
SILENCE = 900.0  # a model may think for a long time before its first byte
RENEWING = 30.0
_AUTHORITIES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")


class NotSent(Unreachable):
    """The request never reached the server."""


class Uplink:
    """Goes by the proxy and CA variables in `env`, follows no redirect, and keeps no cookie.

    `identity` is a client certificate: its file, and perhaps its key's file and password.
    """

    def __init__(self, env: Mapping[str, str], identity: tuple[str, ...] = ()) -> None:
        self._env = env
        self._identity = identity
        self._clients: dict[str | None, httpx.AsyncClient] = {}  # by proxy

    @contextlib.asynccontextmanager
    async def stream(self, method: str, url: str, **parts: Any) -> AsyncIterator["httpx.Response"]:
        """`parts` are httpx's. Raises ConfigError or Unreachable, also while the body is read."""
        client = await self._client(proxy_for(url, self._env))
        import httpx

        try:
            async with client.stream(method, url, **parts) as reply:
                yield reply
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            raise ConfigError("the model's address is no valid http or https URL") from None
        except (httpx.LocalProtocolError, UnicodeEncodeError):  # their words quote the header
            raise ConfigError("a header for the model, such as its key, is not valid") from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise NotSent(f"{httpx.URL(url).host} cannot be reached: {_cause(error)}") from None
        except httpx.HTTPError as error:
            raise Unreachable(f"{httpx.URL(url).host} broke off: {_cause(error)}") from None

    async def post(self, url: str, **parts: Any) -> tuple[int, dict[str, Any]]:
        """A short exchange, as with a login server: the status, and the JSON object if any."""
        async with self.stream("POST", url, timeout=RENEWING, **parts) as reply:
            await reply.aread()
        with contextlib.suppress(ValueError):
            if isinstance(answer := reply.json(), dict):
                return reply.status_code, answer
        return reply.status_code, {}

    async def close(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()

    async def _client(self, proxy: str | None) -> "httpx.AsyncClient":
        if proxy not in self._clients:
            self._clients.setdefault(proxy, await asyncio.to_thread(self._new_client, proxy))
        return self._clients[proxy]

    def _new_client(self, proxy: str | None) -> "httpx.AsyncClient":
        import httpx  # slow to import, and most daemons never need it here

        places = (self._env.get(name, "") for name in _AUTHORITIES)
        authorities = tuple((p, os.stat(p).st_mtime_ns) for p in places if os.path.exists(p))
        try:
            trusted = _trusting(authorities)
            certificates = self._with_identity(authorities) if self._identity else trusted
        except OSError as error:
            raise ConfigError(f"a certificate for the model cannot be used: {error}") from None
        is_secure = proxy and proxy.startswith("https:")
        no_cookies = http.cookiejar.DefaultCookiePolicy(allowed_domains=())
        return httpx.AsyncClient(
            proxy=httpx.Proxy(proxy, ssl_context=trusted if is_secure else None) if proxy else None,
            verify=certificates,
            trust_env=False,
            cookies=http.cookiejar.CookieJar(no_cookies),
            timeout=httpx.Timeout(SILENCE, connect=CONNECTING),
        )

    def _with_identity(self, authorities: tuple[tuple[str, int], ...]) -> ssl.SSLContext:
        certificate, key, password = (*self._identity, "", "")[:3]
        certificates = _trusting.__wrapped__(authorities)
        certificates.load_cert_chain(certificate, key or None, password)
        return certificates


@functools.lru_cache(maxsize=8)
def _trusting(authorities: tuple[tuple[str, int], ...]) -> ssl.SSLContext:
    """The system's authorities and these, each given with the time of its last change."""
    certificates = ssl.create_default_context()
    for place, _ in authorities:
        if os.path.isdir(place):
            certificates.load_verify_locations(capath=place)
        else:
            certificates.load_verify_locations(cafile=place)
    return certificates


def _cause(error: Exception) -> str:
    return excerpt(str(error) or type(error).__name__, 300)
