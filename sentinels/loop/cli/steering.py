"""The commands that stop a run, reorder the queue, or give a run more to do."""

import sys
from typing import Annotated, Any

from cyclopts import Parameter

from daemon.cli import output
from daemon.plugin import Client, Invalid
from sentinels.loop.cards import resolving
from sentinels.loop.cli import following, review
from sentinels.loop.cli.following import path

_PLACES = {"first": 1, "last": sys.maxsize}  # any place past the end is the end


def stop(run: str, /, *, json: bool = False) -> None:
    """Stop a run at once, or cancel a task in the queue. Its work so far is kept."""
    reply = Client.owner().delete(path(run))
    output.show(reply, json, *review.summary(reply))


def steer(run: str, text: str, /, *, json: bool = False) -> None:
    """Add your words to a run's next turn."""
    reply = Client.owner().post(f"{path(run)}/steer", {"text": text})
    output.show(reply, json, _gets_it(reply))


def move(run: str, position: str, /, *, json: bool = False) -> None:
    """Give a task another place in the queue.

    Args:
        position: A number from 1, or first, or last.
    """
    try:
        place = _PLACES.get(position.lower()) or int(position)
    except ValueError:
        raise Invalid(f"the position is a number, first or last, and not {position!r}") from None
    reply = Client.owner().post(f"{path(run)}/move", {"position": place})
    output.show(reply, json, f"Task {reply['runId']} is number {reply['position']} in the queue.")


def release(run: str | None = None, /, *, json: bool = False) -> None:
    """Let a task start that waits for you.

    Args:
        run: A task that is held, or whose earlier run failed. If left out: all that are held.
    """
    reply = Client.owner().post("/loop/release" if run is None else f"{path(run)}/release")
    tasks = reply["runs"] if run is None else [reply]
    lines = [f"Released {task['runId']}, which is now {task['doing']}." for task in tasks]
    output.show(reply, json, *(lines or ["No task is held."]))


def continue_(
    run: str,
    text: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    max_usd: float | None = None,
    follow: bool = False,
    json: bool = False,
) -> int:
    """Give a run that has ended more turns, of the same conversation and on the same branch.

    Args:
        text: What the agent is to do now.
        max_usd: A new cap on all that the run spends, its earlier turns included.
        follow: Show progress until the run ends. Exit 1 unless it is done with its tests intact.
    """
    reply = Client.owner().post(f"{path(run)}/continue", {"text": text, "maxUsd": max_usd})
    return _goes_on(reply, _gets_it(reply), follow, json)


def resolve(run: str, /, *, follow: bool = False, json: bool = False) -> int:
    """Have a run's agent take in its base, and mend what conflicts or fails. Nothing is merged.

    Args:
        follow: Show progress until the run ends. Exit 1 unless it is done with its tests intact.
    """
    reply = Client.owner().post(f"{path(run)}/resolve")
    said = f"Run {reply['runId']} goes on, {resolving(reply['base'])}."
    return _goes_on(reply, said, follow, json)


def _gets_it(run: dict[str, Any]) -> str:
    return f"Run {run['runId']} gets this with its next turn."


def _goes_on(run: dict[str, Any], said: str, follow: bool, json: bool) -> int:
    if follow:
        return following.follow(run["runId"], json)
    output.show(run, json, f"{said} Now: {run['doing']}.")
    return 0
