"""The way to a chat's server, through any proxy, on the HTTP library that is loaded anyway."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator
from typing import Any

import aiohttp

from daemon.base.errors import Refusal
from daemon.base.proxies import proxy_for

PATIENCE = 20.0  # for an ordinary call
LONGEST_TRANSFER = 300.0  # of a file, either way


def session_for(
    url: str, certificates: ssl.SSLContext | bool = True, **options: Any
) -> aiohttp.ClientSession:
    """By default it trusts the system's CAs. Make each call `within` a time. Raises ConfigError."""
    proxy = proxy_for(url)
    if proxy and proxy.startswith("socks"):
        from aiohttp_socks import ProxyConnector  # few need it

        socks = proxy.replace("socks5h:", "socks5:", 1)
        options["connector"] = ProxyConnector.from_url(socks, rdns=True, ssl=certificates)
    else:
        options |= {"connector": aiohttp.TCPConnector(ssl=certificates), "proxy": proxy}
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=None), **options)


@contextlib.asynccontextmanager
async def within(seconds: float | None, failure: type[Exception]) -> AsyncIterator[None]:
    """Whatever keeps a call from being answered in that time is raised as `failure`."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except (failure, Refusal):
        raise
    except TimeoutError:
        raise failure("a call was never answered") from None
    except Exception as error:  # the errors of sockets, TLS, HTTP and SOCKS have no other base
        raise failure(str(error) or type(error).__name__) from None
