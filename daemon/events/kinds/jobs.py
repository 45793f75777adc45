"""Jobs and their runs. The subject is the job's name, or the run's id."""

from daemon.events.data import EventData


class JobLoaded(EventData, event="job.loaded"):
    """A job was added, or its definition changed."""

    origin: str = ""
    trigger: str = ""  # in words


class JobPaused(EventData, event="job.paused"):
    """It starts no run until it is resumed."""

    by: str = ""


class JobResumed(EventData, event="job.resumed"):
    """Its pause is over."""

    by: str = ""


class JobRemoved(EventData, event="job.removed"):
    """It was deleted, has expired or has left the config."""

    by: str = ""


class RunEvent(EventData):
    """What every `run.*` event says of its job."""

    job: str = ""
    action: str = ""


class RunQueued(RunEvent, event="run.queued"):
    """A trigger fired."""

    trigger: str = ""
    due: str | None = None  # ISO time, for a timed job
    changed: int = 0  # how many files, for a watch


class RunWaiting(RunEvent, event="run.waiting"):
    """The run needs the owner's approval."""

    approval: str = ""


class RunSubmitted(RunEvent, event="run.submitted"):
    """A plug-in has queued the run's work."""

    ticket: str = ""  # for a goal, the id of the loop's run


class RunStarted(RunEvent, event="run.started"):
    """An attempt began."""

    attempt: int = 1
    denied: tuple[str, ...] = ()  # what the sandbox keeps from it


class RunRetrying(RunEvent, event="run.retrying"):
    """An attempt failed, and the next begins after `pause` seconds."""

    reason: str = ""
    pause: float = 0


class RunEnded(RunEvent, event="run.ended"):
    """The run is over: the event's `after` is its result."""

    seconds: float | None = None  # None if it never started
    reason: str = ""
    exit: int | None = None
