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
    """A definition that has been checked, with its schedule; a watch has none."""

    name: str
    origin: Origin
    spec: JobSpec
    schedule: Schedule | None
    conversation: str | None = None  # the one that scheduled it, if an agent did
    expires: float | None = None


@dataclass(frozen=True)
class Occasion:
    """Why a job runs this time."""

    due: float | None = None
    changed: tuple[str, ...] = ()


def agents_own_name(stored: str) -> str:
    """An agent's job is stored as "CONVERSATION~NAME". The owner's names cannot hold a tilde."""
    return stored.partition("~")[2]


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
    last_failure: RunView | None = None  # until a run succeeds
    run_count: int = 0
    created: str | None = None
    expires: str | None = None
    every: float | None = None
    watch: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    agent: str | None = None
    max_usd: float | None = None
