"""Finds tasks that were added twice."""

from sentinels.loop.records import Records


def repeats(records: Records) -> dict[str, str]:
    """By run, an earlier one with the same goal in the same project. Neither has ended."""
    firsts: dict[tuple[str, str, str | None], str] = {}
    found = {}
    for run in (*reversed(records.unfinished()), *records.queued()):
        work = (run.project, run.order.goal, run.handover.conversation if run.handover else None)
        if (first := firsts.setdefault(work, run.id)) != run.id:
            found[run.id] = first
    return found
