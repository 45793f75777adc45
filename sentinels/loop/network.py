"""What a confined run may reach."""

from collections.abc import Sequence
from typing import Literal

from daemon.execution.doors import Opening
from daemon.plugin import Context
from sentinels.loop.model import Run
from sentinels.loop.settings import Settings

Step = Literal["setup", "check", "turn"]


def opening(
    context: Context[Settings], run: Run, step: Step, own_hosts: Sequence[str] = ()
) -> Opening:
    """The way to other hosts for one step of the run. There is none."""
    return Opening()
