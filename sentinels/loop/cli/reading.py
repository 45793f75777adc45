"""`loop list` and `loop show`."""

from collections.abc import Callable, Sequence
from typing import Any

from daemon.base.text import shorten
from daemon.cli import output
from daemon.cli.output import local_time, table
from daemon.plugin import Client
from sentinels.loop.cli import following, review
from sentinels.loop.cli.review import Run

EARLIER = 10


def list_(*, all: bool = False, json: bool = False) -> None:
    """List what needs you, what is under way, the queue in its order, and the latest other runs.

    Args:
        all: Show up to 100 of those other runs, instead of 10.
    """
    reply = Client.owner().get("/loop/runs")
    output.show(reply, json, *_listing(reply["runs"], None if all else EARLIER))


def show(run: str, /, *, follow: bool = False, diff: bool = False, json: bool = False) -> int:
    """Show a run: its turns, its review, and what you can do with it.

    Args:
        follow: Show progress until the run ends. Exit 1 unless it is done with its tests intact.
        diff: Show what it has changed instead.
    """
    if diff:
        reply = Client.owner().get(f"{following.path(run)}/diff")
        output.show(reply, json, reply["diff"].rstrip("\n") or "No changes are known.")
    elif follow:
        return following.follow(run, json)
    else:
        reply = Client.owner().get(following.path(run))
        turns = review.turns(reply)
        output.show(reply, json, *review.heading(reply), *turns, *review.summary(reply))
    return 0


_COLUMNS: dict[str, Callable[[Run], Any]] = {
    "#": lambda run: run["position"],
    "run": lambda run: run["runId"],
    "goal": review.title,
    "agent": lambda run: run["agent"],
    "project": lambda run: run["project"].rpartition("/")[2],
    "started": lambda run: local_time(run["started"]),
    "turns": lambda run: run["turns"],
    "cost": lambda run: f"${run['costUsd']:.2f}",
    "warnings": lambda run: ", ".join(dict.fromkeys(each["kind"] for each in run["warnings"])),
    "state": review.state,
    "said": lambda run: shorten(" ".join((run["account"] or "").split()), 80),
    "waits": lambda run: run["doing"].removeprefix("queued: ") if run["waitsFor"] else "its turn",
}


def _listing(runs: Sequence[Run], most_earlier: int | None) -> list[str]:
    """`runs` has the newest first."""
    queue = sorted((run for run in runs if run["position"]), key=lambda run: run["position"])
    stuck = [task for task in queue if "release" in task["offers"]]
    under_way, to_review, earlier = list[Run](), list[Run](), list[Run]()
    for run in runs:
        if run["status"] in ("running", "paused") or run["landing"]:
            under_way.append(run)
        elif run["status"] == "ended":
            (to_review if run["toReview"] else earlier).append(run)
    shown = earlier[:most_earlier]
    more = len(earlier) - len(shown)
    idle = [run for run in shown if run["changedNothing"]]
    moving = [task for task in queue if "release" not in task["offers"]]
    sections = [
        _section("To review (nightdesk loop show RUN)", to_review[::-1], "cost warnings state"),
        _section("Waiting for you (nightdesk loop release RUN, or stop RUN)", stuck, "waits", "#"),
        _section("Done, with no changes (nightdesk loop show RUN)", idle, "cost said"),
        _section("Under way", under_way, "turns cost state"),
        _section("Queue", moving, "waits", "#"),
        _section("Earlier", [run for run in shown if run not in idle], "started cost state"),
        [f"… and {more} more, which --all shows"] if more else [],
    ]
    lines = [line for section in sections if section for line in ("", *section)]
    return lines[1:] or ['No runs yet. `nightdesk loop add "GOAL"` queues one.']


def _section(heading: str, runs: Sequence[Run], columns: str, first: str = "") -> list[str]:
    names = f"{first} run goal project agent {columns}".split()
    rows = [[_COLUMNS[name](run) for name in names] for run in runs]
    return [heading, *(f"  {line}" for line in table(names, rows))] if rows else []
