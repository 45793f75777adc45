"""The daemon itself: the owner's switches, its settings, its plug-ins and its faults."""

from daemon.events.data import EventData


class DeskEvent(EventData):
    """One of the owner's switches moved."""

    by: str = ""


class DeskAway(DeskEvent, event="desk.away"):
    """The owner has left."""


class DeskBack(DeskEvent, event="desk.back"):
    """The owner is at the terminal again."""


class DeskPaused(DeskEvent, event="desk.paused"):
    """No work starts, and every call is held."""


class DeskResumed(DeskEvent, event="desk.resumed"):
    """The pause is over."""


class DeskStopped(DeskEvent, event="desk.stopped"):
    """The owner stopped all work."""


class GateOutage(EventData, event="gate.outage"):
    """For a while, agents had no gate."""

    host: str = ""
    since: str = ""  # ISO time
    seconds: float = 0
    passed: int = 0  # calls that ran unjudged
    refused: int = 0
    away: bool = False


class NoticePosted(EventData, event="notice.posted"):
    """A notice was stored and queued. The subject is its id."""

    author: str = ""
    priority: str = ""
    title: str = ""


class DaemonStarted(EventData, event="daemon.started"):
    """The daemon listens."""

    version: str = ""


class DaemonStopped(EventData, event="daemon.stopped"):
    """The daemon has stopped in good order."""


class StoreRecovered(EventData, event="store.recovered"):
    """The database can be written again."""

    cause: str = ""


class ConfigReloaded(EventData, event="config.reloaded"):
    """Changed settings are in force."""


class ConfigLoosened(EventData, event="config.loosened"):
    """The settings give agents or other people more room than before."""

    changes: tuple[str, ...] = ()


class TokenAdded(EventData, event="token.added"):
    """An agent or machine has a token of its own. The subject is its name."""

    local: bool = False


class TokenRevoked(EventData, event="token.revoked"):
    """A named token no longer works. The subject is its name."""


class FlagSet(EventData, event="flag.set"):
    """The owner changed a plug-in's mode. The subject is the plug-in."""

    by: str = ""


class PluginStarted(EventData, event="plugin.started"):
    """A plug-in is set up. It is the event's source and subject."""

    mode: str = ""


class PluginStopped(EventData, event="plugin.stopped"):
    """A plug-in was unloaded."""

    reason: str = ""


class PluginFailed(EventData, event="plugin.failed"):
    """A plug-in could not be set up, or has crashed."""

    error: str = ""


class Problem(EventData, event=".problem"):
    """The source reported a fault to the owner. The subject names the fault."""

    title: str = ""
    cause: str = ""


class Recovered(EventData, event=".recovered"):
    """That fault is over."""


class Nudged(EventData, event=".nudged", optional=["to_agent"]):
    """A sentinel announced a finding. The detail also holds the finding's own."""

    key: str = ""
    title: str = ""
    text: str = ""
    to_agent: str | None = None  # the words for the conversation's agent


class Cleared(EventData, event=".cleared"):
    """A finding is no longer the case."""

    key: str = ""


class Voted(EventData, event=".voted"):
    """The owner said whether a sentinel's notice was useful."""

    useful: bool = False
    by: str = ""
