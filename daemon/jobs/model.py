"""A job that is loaded, and how it is shown."""

from dataclasses import dataclass
from typing import Literal

from daemon.base.wire import Model
from daemon.jobs.records import RunView
from daemon.jobs.spec import JobSpec
from daemon.jobs.triggers.schedule import Schedule

Origin = Literal["config", "owner", "agent"]


@dataclass(frozen=True)
class Job:
    name: str
    origin: Origin
    spec: JobSpec
    schedule: Schedule | None
    conversation: str | None = None  # an agent's job's
    expires: float | None = None


@dataclass(frozen=True)
class Occasion:
    """Why a job runs this time."""

    due: float | None = None
    changed: tuple[str, ...] = ()


class JobView(Model):
    name: str
    origin: Origin
    trigger: str = ""
    action: str = ""
    text: str = ""
    cwd: str = ""
    paused: bool = False
    error: str | None = None
    running: bool = False
    next: str | None = None
    last: RunView | None = None
    failures: int = 0
    run_count: int = 0
    created: str | None = None
    expires: str | None = None
    every: float | None = None
    watch: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    agent: str | None = None
    max_usd: float | None = None
