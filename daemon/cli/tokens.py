"""`nightdesk token`."""

from cyclopts import App

from daemon.base.client import Client, segment
from daemon.cli.output import local_time, show, table

app = App(name="token", help="Give an agent or a machine a token of its own.")


@app.command
def add(name: str, /, *, local: bool = False, json: bool = False) -> None:
    """Make a token and print it. It is stored hashed, so it cannot be shown again.

    Args:
        local: Its holder runs on this machine, so its paths may be looked up on this disk.
    """
    reply = Client.owner().post("/tokens", {"name": name, "local": local})
    show(reply, json, reply["token"])


@app.command(name="list")
def list_(*, json: bool = False) -> None:
    """List the named tokens."""
    reply = Client.owner().get("/tokens")
    rows = [
        (token["name"], "this one" if token["local"] else "another", local_time(token["created"]))
        for token in reply["tokens"]
    ]
    show(reply, json, *(table(("name", "machine", "made"), rows) if rows else ["No named tokens."]))


@app.command
def revoke(name: str, /, *, json: bool = False) -> None:
    """Revoke a token. Its open requests and streams end at once."""
    show(Client.owner().delete(f"/tokens/{segment(name)}"), json, f"{name} is revoked.")
