"""Reads the loop's runs that the report tells of, each once and in its latest state."""

from collections.abc import Sequence

from daemon.base.backlog import WEAKENED, EndedRun, RunRemark, Task
from daemon.plugin import Context, Event, events
from sentinels.night import backlog


async def read(context: Context, night: Sequence[Event]) -> tuple[list[EndedRun], list[Task]]:
    """Those that ended in the night or wait for review, newest first, and those yet to end."""
    logged = from_events(night)
    loop = backlog.lookup(context)
    known = {run.id: run for run in await loop.ended_runs(logged)} if loop else {}
    tasks = backlog.tasks(context)
    older = {run_id: run for run_id, run in known.items() if run_id not in logged}
    runs = older | logged | known
    for task in tasks:
        runs.pop(task.id, None)
    return list(reversed(runs.values())), tasks


def from_events(night: Sequence[Event]) -> dict[str, EndedRun]:
    """Oldest first. It is all that is known of a run while the loop is off."""
    runs: dict[str, EndedRun] = {}
    for event in night:
        run_id = event.subject or ""
        if event.is_a(events.LoopEnded, events.LoopContinued):
            runs.pop(run_id, None)
        if ended := event.of(events.LoopEnded):
            runs[run_id] = _as_it_ended(run_id, ended)
        elif event.is_a(events.LoopLanded) and run_id in runs:
            runs[run_id].landed = event.after
    return runs


def _as_it_ended(run_id: str, ended: events.LoopEnded) -> EndedRun:
    """The event has the words only of what was left out, and of other warnings the kind."""
    kinds = sorted(set(ended.warnings) - {"left-out"}, key=lambda kind: (kind != WEAKENED, kind))
    return EndedRun(
        id=run_id,
        goal=ended.goal,
        project=ended.project,
        agent=ended.agent,
        job=ended.job,
        stop_reason=ended.stop_reason,
        stop_detail=ended.stop_detail,
        cost_usd=ended.cost_usd,
        diffstat=ended.diffstat,
        branch=ended.branch,
        warnings=[
            *(RunRemark(kind=kind, text=kind) for kind in kinds),
            *(RunRemark(kind="left-out", text=text) for text in ended.left_out),
        ],
        denied=list(ended.denied),
    )
