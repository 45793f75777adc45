"""Showing and setting flags. Both work without a daemon, from the config alone."""

from typing import Literal

from daemon.base.client import Client, segment
from daemon.base.errors import ConfigError, Unreachable
from daemon.cli.output import complain, local_time, show, table
from daemon.config.edit import set_flag
from daemon.config.local import Local

_COUNTS = ("spoke", "wouldHaveSpoken", "useful", "notUseful")


def flags(*, json: bool = False) -> None:
    """Show the flags, and each sentinel's record of the last week."""
    try:
        reply = Client.owner().get("/flags")
    except Unreachable:
        complain("the daemon is not running, so these are the config's modes alone")
        modes = Local().config().modes
        reply = {"flags": {name: {"mode": mode, "state": "off"} for name, mode in modes.items()}}
    header = ("flag", "mode", "health", "last tick", "spoke", "would have", "useful", "not useful")
    rows = [
        (
            name,
            flag["mode"],
            flag["state"],
            local_time(flag.get("lastTick")),
            *(flag[count] if flag.get("kind") == "sentinel" else "" for count in _COUNTS),
        )
        for name, flag in reply["flags"].items()
    ]
    errors = [
        f"{name}: {flag['error']}" for name, flag in reply["flags"].items() if flag.get("error")
    ]
    show(reply, json, *table(header, rows), *errors)


def flag(name: str, mode: Literal["off", "shadow", "on"], /, *, json: bool = False) -> int:
    """Set a flag in config.toml. Its comments are kept."""
    local = Local()
    local.config()  # an edit would not apply while the file is broken
    try:
        reply = Client.owner().post(f"/flags/{segment(name)}", {"mode": mode})
    except Unreachable:
        local.home.create()
        set_flag(local.home, local.manifests, name, mode)
        reply = {"mode": local.config().modes[name], "state": "off", "error": None}
    if reply["mode"] != mode:
        raise ConfigError(f"saved, but a NIGHTDESK_FLAGS__ variable keeps {name} {reply['mode']}")
    failure = f", but it failed: {reply['error']}" if reply["error"] else ""
    show(reply, json, f"{name} is {mode}{failure}")
    return 1 if failure else 0
