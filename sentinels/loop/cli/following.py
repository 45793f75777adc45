"""Asks the daemon about a run, once or until it has ended."""

import time
from typing import Any

from daemon.base.client import segment
from daemon.base.errors import Unreachable
from daemon.cli import output
from daemon.cli.output import complain, say
from daemon.plugin import Client
from sentinels.loop.cli import review

POLL = 0.5
RESTART_PATIENCE = 60.0


def path(run_id: str) -> str:
    return f"/loop/runs/{segment(run_id)}"


def poll(run_id: str) -> Any:
    """A run outlives a restart of the daemon, and so does following it."""
    give_up = time.monotonic() + RESTART_PATIENCE
    while True:
        time.sleep(POLL)
        try:
            return Client.owner().get(path(run_id))
        except Unreachable:
            if time.monotonic() > give_up:
                raise


def follow(run_id: str, json: bool) -> int:
    """Show its progress, and then its review. Returns the exit status."""
    run = Client.owner().get(path(run_id))
    turns_shown = 0
    doing = ""
    lines = review.heading(run)
    try:
        while True:
            if run["doing"] != "finishing":  # else the last reply would come twice
                lines += review.turns(run, turns_shown)
                turns_shown = len(run["history"])
            if run["status"] == "ended":
                output.show(run, json, *lines, *review.summary(run))
                return 0 if review.is_plainly_done(run) else 1
            if run["doing"] != doing:
                lines.append(f"… {run['doing']}")
            if lines and not json:
                say(*lines)
            lines = []
            doing = run["doing"]
            run = poll(run_id)
    except KeyboardInterrupt:
        complain(f"the run goes on; `nightdesk loop stop {run_id}` stops it")
        raise
