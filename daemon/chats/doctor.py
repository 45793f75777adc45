"""What `doctor` and `init` learn of a chat from the daemon that runs it."""

from typing import Any

from daemon.base.client import Client
from daemon.base.errors import Refusal
from daemon.config.local import Check, Local


def bridge_status(local: Local, name: str) -> dict[str, Any]:
    """The bridge's section of the status; empty if it, or the daemon, is not running."""
    try:
        return dict(Client.owner(local.home).get("/status").get(name, {}))
    except Refusal:
        return {}


def switched_off(local: Local, name: str) -> Check | None:
    if local.config().core.flags.get(name, "on") == "on":
        return None
    return Check(name, "its flag is not on", f"`nightdesk flag {name} on`", optional=True)


def any_chat_is_on(local: Local) -> bool:
    modes = local.config().modes
    return any(each.channel and modes[name] == "on" for name, each in local.manifests.items())


def polling(name: str, status: dict[str, Any]) -> Check:
    if status["problem"]:
        passing = status["state"] in ("connecting", "limited")
        return Check(name, status["problem"], status["fix"], optional=passing)
    return Check(name, f"the daemon last completed a poll at {status['lastPoll']}")
