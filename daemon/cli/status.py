"""Status and the desk's switches."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from daemon.base.client import Client, segment
from daemon.base.errors import Invalid, Unreachable
from daemon.base.home import Home
from daemon.cli.attachments import encoded
from daemon.cli.output import show

BACK_PATIENCE = 5.0


def status(*, json: bool = False) -> None:
    """Show what is going on."""
    reply = Client.owner().get("/status")
    show(reply, json, *reply["summary"])


def _switch(name: str, as_json: bool) -> None:
    reply = Client.owner().post(f"/desk/{name}")
    show(reply, as_json, reply["message"])


def away(*, json: bool = False) -> None:
    """Send approvals at once, and hold risky calls in every mode."""
    _switch("away", json)


def back(*, json: bool = False) -> None:
    """Give the terminal time to answer first. It works with no daemon too."""
    home = Home.locate()
    try:
        reply = Client.owner(home).post("/desk/back", timeout=BACK_PATIENCE)
    except Unreachable:
        reply = {"away": False, "paused": None, "message": _back_without_daemon(home)}
    show(reply, json, reply["message"])


def _back_without_daemon(home: Home) -> str:
    if home.endpoint.exists():
        home.back.touch(mode=0o600)
    home.away.unlink(missing_ok=True)
    if home.hub.exists():
        return (
            "Back on this machine: while the hub cannot be reached, its agents work as without "
            "nightdesk. The hub's own switch is unchanged, and counts again once it answers."
        )
    return "Back. The daemon does not answer, so agents work as without nightdesk until it does."


def pause(*, json: bool = False) -> None:
    """Start no work and hold every call."""
    _switch("pause", json)


def resume(*, json: bool = False) -> None:
    """End the pause."""
    _switch("resume", json)


def notify(
    text: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    ring: bool = False,
    json: bool = False,
) -> None:
    """Send the owner a notice.

    Args:
        text: What to say; "-" reads it from standard input.
        ring: Make a sound, except in quiet hours.
    """
    body = {"text": sys.stdin.read() if text == "-" else text, "ring": ring}
    show(Client.agent().post("/notices", body), json, "Queued.")


def stop(conversation: str, /, *, json: bool = False) -> None:
    """Stop a conversation at its next call, and its run if it has one.

    Args:
        conversation: An id from `status`, or "all", which also stops loop runs.
    """
    reply = Client.owner().post(f"/conversations/{segment(conversation)}/stop")
    show(reply, json, reply["message"])


def tell(
    conversation: str,
    text: str = "",
    /,
    *,
    file: Annotated[tuple[Path, ...], Parameter(negative=())] = (),
    json: bool = False,
) -> None:
    """Write to a conversation's agent.

    Args:
        file: A file for it to read. Repeat it for up to 10, of 20 MB together.
    """
    path = f"/conversations/{segment(conversation)}"
    if file:
        reply = Client.owner().post(f"{path}/attachments", {"text": text, "files": encoded(file)})
    elif text.strip():
        reply = Client.owner().post(f"{path}/messages", {"text": text})
    else:
        raise Invalid("give the text to pass on, or --file")
    show(reply, json, reply["message"])
