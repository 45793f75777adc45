"""What the owner can do with a run as it stands. The phone, the page and the CLI all ask here."""

from typing import Literal

from daemon.plugin import Refusal
from sentinels.loop.backlog.waits import Wait
from sentinels.loop.model import LandingAction, Run
from sentinels.loop.records import WEEK

Offer = Literal[
    "release", "move", "stop", "resolve", "merge", "continue", "publish", "drop", "restore"
]

BASE_CONFLICT = "base-conflict"  # the source of the finding that a run conflicts with its base


def offers(run: Run, now: float, wait: Wait | None = None) -> list[Offer]:
    """The likeliest first. `wait` is what keeps a task in the queue."""
    if run.status == "queued":
        return ["release", "move", "stop"] if wait and wait.needs_owner else ["move", "stop"]
    if run.status != "ended":
        return [] if run.ending else ["stop"]
    is_open = not run.landing and run.landed in (None, "published")
    can_merge = not obstacle(run, "merge", now)
    conflicts = BASE_CONFLICT in run.findings or (
        run.refusal and run.refusal.code in ("MERGE_CONFLICT", "CHECK_FAILED")
    )
    wanted: dict[Offer, object] = {
        "resolve": can_merge and conflicts,
        "merge": can_merge,
        "continue": is_open,
        "publish": not obstacle(run, "publish", now) and not (run.landed and run.pull_request),
        "drop": run.branch and not obstacle(run, "drop", now),
        "restore": not obstacle(run, "restore", now),
    }
    return [offer for offer, is_wanted in wanted.items() if is_wanted]


def obstacle(run: Run, action: LandingAction, now: float) -> Refusal | None:
    """Why the run's state rules that out."""
    name = f"Run {run.id}"
    if run.status != "ended":
        return Refusal(f"{name} is {run.status}. Stop it first, or wait for its end.", code="BUSY")
    if run.landing:
        return Refusal(f"{name} is busy: its {run.landing.action} is under way.", code="BUSY")
    if action == "restore":
        if run.landed != "dropped":
            return Refusal(f"{name} is not dropped.")
        if now - (run.landed_at or 0) > WEEK:
            return Refusal(f"{name} was dropped over a week ago, and its work is gone.")
    elif run.landed in ("merged", "dropped"):
        return Refusal(f"{name} is {run.landed} already.", code="LANDED")
    elif not run.order.worktree:
        return Refusal(f"{name} worked in your own checkout, so there is no branch to {action}.")
    elif action != "drop" and (run.closing == "empty" or not run.branch):
        return Refusal(f"{name} has left nothing to {action}.")
    return None
