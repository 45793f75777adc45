"""`nightdesk bedtime` and `nightdesk report`."""

from daemon.base.client import segment
from daemon.cli.output import show
from daemon.plugin import Client


def bedtime(*, check: bool = False, json: bool = False) -> int:
    """Check whether you can walk away, set away, and take checkpoints.

    Args:
        check: Only look, change nothing, and exit 1 if there is a problem.
    """
    reply = Client.owner().request("GET" if check else "POST", "/bedtime", timeout=90)
    show(reply, json, *reply["summary"])
    return 1 if check and not reply["ready"] else 0


def report(*, last: str = "", all: bool = False, json: bool = False) -> None:
    """Show what happened overnight.

    Args:
        last: How far to look back, such as 8h or 3d. The default is 12h, or since you went away.
        all: List everything in full, and not only what fits a phone's screen.
    """
    path = f"/report?last={segment(last)}"
    if all:
        path += "&all"
    reply = Client.owner().get(path, timeout=90)
    show(reply, json, *reply["summary"])
