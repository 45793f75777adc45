"""Where the remote would have less than the run, since a push is outdated or was not made."""

import asyncio
import contextlib
from collections.abc import Sequence

from daemon.plugin import Approval, Context, Refusal
from sentinels.loop.checkout import git
from sentinels.loop.model import Run
from sentinels.loop.outward import reports
from sentinels.loop.outward.model import Errand, Transfer
from sentinels.loop.settings import Settings


def latest_push(context: Context[Settings], run_id: str) -> Transfer | None:
    """Where the run last meant its HEAD to go, unless that was turned down."""
    asked = reports.asked_by(context, run_id)
    for approval in sorted(asked, key=lambda one: one.created, reverse=True):
        if push := Errand.of(approval).push_of_head:
            return push if approval.status in ("pending", "allowed") else None
    return None


async def mark_outdated(context: Context[Settings], run: Run) -> None:
    """Say on each waiting push of a run that is ending whether it lacks later work."""
    for approval in reports.asked_by(context, run.id):
        push = Errand.of(approval).push_of_head
        if not (push and run.tip and approval.status == "pending"):
            continue
        with contextlib.suppress(Refusal):  # the project may be gone
            words = ("diff", "--shortstat", push.source, run.tip, "--")
            if since := (await asyncio.to_thread(git, run.project, *words)).strip():
                remark = f"⚠️ This is not the run's last state. {run.branch} has since: {since}."
                context.approvals.remark(approval.id, remark)


def missing_push(errand: Errand, earlier: Sequence[Approval]) -> Approval | None:
    """The push without which this errand would merge, release or run other commits than it names.

    `earlier` are the calls before it. The owner may have pushed by hand instead. It blocks.
    """
    if not errand.acts_on_pushed or errand.transfers:
        return None
    for approval in reversed(earlier):
        other = Errand.of(approval)
        push = other.push_of_head
        if not push or approval.status == "cancelled":
            continue
        if errand.branch in (other.branch, push.target) or errand.head == other.head:
            holders = ("for-each-ref", "--contains", push.source, "refs/remotes")
            with contextlib.suppress(Refusal):
                if approval.result == "succeeded" or git(errand.project, *holders):
                    return None
            return approval
    return None
