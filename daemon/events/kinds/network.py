"""Hosts that a sandbox asked for. The subject is the loop's run, or the job's name."""

from daemon.events.data import EventData


class NetworkEvent(EventData):
    """What every `network.*` event says. A run has one for each host, port and outcome."""

    host: str = ""
    port: int | None = None
    run: str | None = None
    job: str | None = None
    step: str = ""  # setup, turn or check; script for a job's own
    why: str = ""


class NetworkReached(NetworkEvent, event="network.reached"):
    """A connection was made."""


class NetworkRefused(NetworkEvent, event="network.refused"):
    """The host is not allowed."""


class NetworkFailed(NetworkEvent, event="network.failed"):
    """The host is allowed, and could not be reached."""


class HostWithdrawn(EventData, event="host.withdrawn"):
    """The owner took back a host that a card had allowed for a project. The subject is the card."""

    host: str = ""
    project: str = ""
    by: str = ""
