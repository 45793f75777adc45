"""Says which runs would end if the loop's flag went off, so that the owner is asked first."""

from functools import partial

from daemon.base.text import count
from sentinels.loop.parts import Loop

MOST_NAMED = 5


def register(loop: Loop) -> None:
    loop.context.lost_if_switched_off = partial(_loss, loop)


def _loss(loop: Loop) -> str:
    """The owner's own tasks stay in the queue. Those of jobs do not."""
    of_jobs = [task for task in loop.records.queued() if task.order.job]
    runs = [run for run in (*loop.records.unfinished(), *of_jobs) if not run.ending]
    if not runs:
        return ""
    lines = [f"• {run.label} · “{run.order.title}”" for run in runs[:MOST_NAMED]]
    if len(runs) > MOST_NAMED:
        lines.append(f"• and {len(runs) - MOST_NAMED} more")
    return "\n".join([f"This cancels {count(len(runs), 'run')}:", *lines])
