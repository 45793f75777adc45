"""`loop hosts`."""

from daemon.base.client import segment
from daemon.cli import output
from daemon.cli.output import local_time, table
from daemon.plugin import Client


def hosts(*, remove: str | None = None, json: bool = False) -> None:
    """List the hosts that you have allowed for a project, or take one back.

    Args:
        remove: An id from the list, or a host, which is then taken back for every project.
    """
    if remove is not None:
        reply = Client.owner().delete(f"/loop/hosts/{segment(remove)}")
        gone = (f"{each['host']} is taken back for {each['project']}." for each in reply["hosts"])
        output.show(reply, json, *gone)
        return
    reply = Client.owner().get("/loop/hosts")
    rows = [(h["id"], h["host"], h["project"], local_time(h["added"])) for h in reply["hosts"]]
    lines = table(("id", "host", "project", "allowed"), rows)
    output.show(reply, json, *(lines if rows else ["No card has allowed a host for a project."]))
