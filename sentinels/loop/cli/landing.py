"""`loop merge`, `publish`, `drop` and `restore`."""

import sys
from typing import Any

from daemon.base.errors import Unreachable
from daemon.cli import output
from daemon.cli.output import complain
from daemon.plugin import Client, Refusal
from sentinels.loop.cli import review
from sentinels.loop.cli.following import path, poll

_LEAVES = {"merge": "merged", "publish": "published", "drop": "dropped"}


def merge(run: str, /, *, json: bool = False) -> None:
    """Merge a run into its base, if its check passes on the merged result."""
    _land(run, "merge", json)


def publish(run: str, /, *, json: bool = False) -> None:
    """Push a run's branch, and open a draft pull request."""
    _land(run, "publish", json)


def drop(run: str, /, *, json: bool = False) -> None:
    """Remove a run's checkout and branch. That can be taken back for a week."""
    _land(run, "drop", json)


def restore(run: str, /, *, json: bool = False) -> None:
    """Take back a drop."""
    _land(run, "restore", json)


def _land(run_id: str, action: str, json: bool) -> None:
    before = Client.owner().get(path(run_id))
    if action == "merge" and action in before["offers"] and before["check"] and sys.stderr.isatty():
        complain("the check runs on the merged result first")
    try:
        run = _see_through(before, action)
    except KeyboardInterrupt:
        complain(f"the {action} goes on; `nightdesk loop show {run_id}` says what comes of it")
        raise
    lines = [f"Run {run['runId']} is {run['landed'] or 'restored'}: {review.title(run)}"]
    lines += [run["landedNote"]] if run["landedNote"] else []
    if action == "merge":
        lines += review.weakenings(run)
    output.show(run, json, *lines, *(review.commands(run) if action in ("drop", "restore") else ()))


def _see_through(before: dict[str, Any], action: str) -> Any:
    """However long it takes, and across a restart, after which the daemon finishes it."""
    run_id = before["runId"]
    try:
        return Client.owner().post(f"{path(run_id)}/{action}", timeout=None)
    except Unreachable:
        complain(f"the daemon went away during the {action}; waiting for it to come back")
    try:
        while (run := poll(run_id))["landing"]:
            pass
    except Unreachable:
        raise Unreachable(
            f"what came of the {action} is not known. The daemon finishes it when it is back, and "
            f"`nightdesk loop show {run_id}` then says so"
        ) from None
    if (refusal := run["refusal"]) and refusal["action"] == action:
        raise Refusal(refusal["text"], code=refusal["code"])
    was_restored = action == "restore" and before["landed"] == "dropped" != run["landed"]
    if not (was_restored or run["landed"] == _LEAVES.get(action, "")):
        raise Refusal(f"The daemon stopped before the {action} began, so nothing has changed.")
    return run
