"""Work in progress, as the plug-ins that drive or follow it tell the others.

These are defined in the core because no plug-in may import another. An event that only its own
plug-in reads is defined there.
"""

from daemon.events.data import EventData
from daemon.events.kinds.daemon import Cleared, Nudged


class LoopQueued(EventData, event="loop.queued"):
    """A task joined the queue. The subject of every `loop.*` event is the run's id."""

    goal: str = ""
    agent: str = ""
    project: str = ""
    base: str | None = None
    after: str | None = None  # the run whose result it starts from
    handed_over: str | None = None  # the owner's conversation that it continues
    job: str | None = None


class LoopMoved(EventData, event="loop.moved"):
    """The owner gave a task another place in the queue."""

    by: str = ""
    position: int = 0


class LoopHeld(EventData, event="loop.held"):
    """A task stays in the queue until the owner releases it."""

    why: str = ""


class LoopReleased(EventData, event="loop.released"):
    """The owner let a task start that was held, or that waited for a run which failed."""

    by: str = ""


class LoopReassigned(EventData, event="loop.reassigned"):
    """A task that had not begun went to another agent."""

    agent: str = ""
    instead_of: str = ""
    why: str = ""


class LoopContinued(EventData, event="loop.continued"):
    """A run that had ended is back in the queue, for more turns."""

    by: str = ""
    text: str = ""


class LoopLanding(EventData, event="loop.landing"):
    """The owner asked for a run's work to be merged, dropped, restored or published."""

    action: str = ""
    by: str = ""


class LoopLanded(EventData, event="loop.landed"):
    """That is done, or the owner has merged or deleted the branch by hand."""

    action: str = ""
    by: str = ""
    note: str = ""


class LoopNotLanded(EventData, event="loop.not_landed"):
    """That was refused."""

    action: str = ""
    code: str = ""
    why: str = ""


class LoopStarted(EventData, event="loop.started"):
    """A run towards a goal began. One that is continued begins again."""

    goal: str = ""
    agent: str = ""
    cwd: str = ""
    project: str = ""
    branch: str | None = None  # None without a worktree
    job: str | None = None  # None if the owner started it
    profile: str = ""
    max_turns: int = 0


class LoopPaused(EventData, event="loop.paused"):
    """The run waits, until `until` if that is known."""

    why: str = ""  # rate-limit, retry, login, ceiling, pause or place
    until: float | None = None


class LoopResumed(EventData, event="loop.resumed"):
    """The run goes on."""


class LoopSteered(EventData, event="loop.steered"):
    """The owner gave the run words for its next turn."""

    by: str = ""
    text: str = ""


class LoopTurn(EventData, event="loop.turn"):
    """One turn of the run is over, and its check has run."""

    turn: int = 0
    outcome: str = ""  # finished, error, timeout or budget
    changed: bool = False
    seconds: float = 0
    check: int | None = None  # its exit status; None if it was not run or ran out of time
    cost_usd: float = 0  # of this turn
    passed: bool | None = None  # None if no check was run
    error: str | None = None


class LoopEnded(EventData, event="loop.ended"):
    """The run is over."""

    goal: str = ""
    stop_reason: str = ""  # docs/loop.md lists them
    stop_detail: str = ""
    turns: int = 0
    cost_usd: float = 0
    branch: str | None = None
    diffstat: str = ""  # empty outside git
    denied: tuple[str, ...] = ()  # the calls that were refused, a line each
    left_out: tuple[str, ...] = ()  # what is not on the branch, a line for each reason
    agent: str = ""
    project: str = ""
    job: str | None = None
    billing: str = ""  # subscription, api or unknown
    warnings: tuple[str, ...] = ()  # their kinds


class ActivityChanged(EventData, event="activity.changed", optional=["uncommitted"]):
    """What a conversation, run or topic is working on. The subject is the activity's id."""

    updated: float = 0
    focus: str = ""
    plan: str = ""
    kind: str = ""  # conversation, run or topic
    label: str = ""
    since: float = 0  # when it took up its focus
    host: str = ""
    checkout: str = ""
    project: str = ""
    branch: str | None = None
    files: tuple[str, ...] = ()  # the newest, and all that an edit tool named; see ActivityEdited
    uncommitted: tuple[str, ...] | None = None  # only in events that 0.1.0 stored
    running: bool = False
    live: bool = True


FILES_RESTATED = 6 * 3600  # seconds. Work that goes on has its files listed whole this often


class ActivityEdited(EventData, event="activity.edited"):
    """How the files of an activity have changed, whatever edited them. The subject is its id."""

    whole: bool = False  # it lists them all, and replaces what was known
    uncommitted: tuple[str, ...] = ()  # now listed, with an edit that no commit has taken in
    committed: tuple[str, ...] = ()  # now listed, with no such edit
    dropped: tuple[str, ...] = ()


class ActivityRemoved(EventData, event="activity.removed"):
    """An activity is no longer followed."""


class StallNudged(Nudged, event="stall.nudged"):
    """A conversation, which is the subject, has been quiet in mid-turn for `seconds`."""

    seconds: float = 0
    busy: bool = False  # a call or a subagent was in flight


class StallCleared(Cleared, event="stall.cleared"):
    """That conversation has been heard again, or its turn is over."""
