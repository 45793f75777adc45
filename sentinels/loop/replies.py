"""What a route answers once it has changed a run: the run, and a sentence on how it now stands."""

from collections.abc import Sequence

from daemon.base import plain
from daemon.base.text import count
from sentinels.loop import views
from sentinels.loop.model import Run
from sentinels.loop.parts import Loop
from sentinels.loop.views import LoopRunDetail, LoopRunList


class ChangedRun(LoopRunDetail):
    message: str


class Released(LoopRunList):
    message: str


def changed(loop: Loop, run: Run, *, under_way: str = "is under way") -> ChangedRun:
    view = views.detail(loop, run)
    if view.status == "queued":
        place = f" It is number {view.position}." if view.waits_for else ""
        message = f"Task {run.id} is {plain.sentence(view.doing).rstrip('.')}.{place}"
    elif view.stop_reason:
        message = f"Run {run.id} has ended: {plain.failure(view.stop_reason)}."
    else:
        message = f"Run {run.id} {under_way}."
    return ChangedRun(**dict(view), message=message)


def released(loop: Loop, runs: Sequence[Run]) -> Released:
    message = f"Released {count(len(runs), 'task')}." if runs else "No task is held."
    return Released(**dict(views.listing(loop, runs)), message=message)
