"""`nightdesk open`."""

import sys
from urllib.parse import urlsplit

from bridges.web.origins import split_address
from bridges.web.sessions import LINK_LIFE
from daemon.base.text import span
from daemon.cli.output import show
from daemon.plugin import Client, Invalid


def open_page(*, base: str = "", logout: bool = False, json: bool = False) -> None:
    """Print a one-time link to the page.

    Args:
        base: Where the browser reaches the daemon through a tunnel or proxy, such as
            http://localhost:9000.
        logout: Log every browser out and void every link, instead.
    """
    if logout:
        reply = Client.owner().delete("/web/sessions")
        show(reply, json, f"Browsers logged out: {reply['browsers']}.")
        return
    scheme, _, address = base.removesuffix("/").partition("://")
    host, _ = split_address(address)
    if base and not (scheme in ("http", "https") and host):
        raise Invalid("--base takes an address with no path, such as http://localhost:9000")
    # No browser is started: that would put the link on a command line, for every user to see.
    url = Client.owner().post("/web/links")["url"]
    if base:
        url = urlsplit(url)._replace(scheme=scheme, netloc=address).geturl()
    hint = [f"It works once, within {span(LINK_LIFE)}."] if sys.stdout.isatty() else []
    show({"url": url}, json, url, *hint)
