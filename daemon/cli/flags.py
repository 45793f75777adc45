"""Showing and setting flags. Both work without a daemon, from the config alone."""

import sys
import textwrap
from collections.abc import Iterator
from typing import Any, Literal

from daemon.base.client import Client, segment
from daemon.base.errors import Refusal, Unreachable
from daemon.cli.output import complain, local_time, prompt, say, show, table
from daemon.config.edit import flag_in_words, set_flag
from daemon.config.local import Local

_COUNTS = ("spoke", "wouldHaveSpoken", "useful", "notUseful")


def flags(name: str = "", /, *, before: int = 0, limit: int = 20, json: bool = False) -> None:
    """Show the flags, and each sentinel's record of the last week.

    Args:
        name: Show what this sentinel said or would have said, newest first. It needs the daemon.
        before: Go on from an earlier page, which gives this number.
        limit: How many findings to show, up to 200.
    """
    if name:
        record = Client.owner().get(f"/flags/{segment(name)}/record?before={before}&limit={limit}")
        show(record, json, *_record_lines(name, record))
        return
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


def _record_lines(name: str, record: dict[str, Any]) -> Iterator[str]:
    for said in record["said"]:
        yield f"{local_time(said['at'])}  {said['name']}".rstrip()
        for words in said["words"]:
            yield "  " + textwrap.indent(f"{words['lead']}: {words['text']}", "    ").lstrip()
        yield ""
    yield record["summary"]
    if record["older"]:
        yield f"Older ones: nightdesk flags {name} --before {record['said'][-1]['seq']}"


def flag(name: str, mode: Literal["off", "shadow", "on"], /, *, json: bool = False) -> int:
    """Set a flag in config.toml, and change nothing else there.

    At a terminal it asks first if that would cancel a run. With --json it never asks.
    """
    local = Local()
    local.config()  # an edit would not apply while the file is broken
    try:
        reply = _through_the_daemon(name, mode, may_ask=sys.stdin.isatty() and not json)
    except Unreachable:
        local.home.create()
        set_flag(local.home, local.manifests, name, mode)
        message = f"{flag_in_words(name, mode)} once the daemon runs."
        reply = {"mode": mode, "state": "off", "error": None, "message": message}
    if reply is None:
        say("Nothing was changed.")
        return 1
    show(reply, json, reply["message"])
    return 1 if reply["error"] else 0


def _through_the_daemon(name: str, mode: str, *, may_ask: bool) -> Any:
    """Its reply, or None if the person would rather not."""
    client = Client.owner()
    path = f"/flags/{segment(name)}"
    try:
        return client.post(path, {"mode": mode, "ask": may_ask})
    except Refusal as question:
        if question.code != "ASK_FIRST":
            raise
        say(str(question))
    return client.post(path, {"mode": mode}) if prompt("[y/N] ").lower() in ("y", "yes") else None
