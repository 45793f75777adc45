"""The events that every chat writes, under its own name."""

from daemon.events.data import EventData


class Health(EventData, event=".health"):
    """The state of one part of the bridge changed. The subject names the part."""

    cause: str = ""


class Ignored(EventData, event=".ignored"):
    """Someone who is not listed wrote or tapped. The subject is their id."""


class Skipped(EventData, event=".skipped"):
    """An update could not be read or handled. The subject is its id."""

    cause: str = ""


class Refused(EventData, event=".refused"):
    """The service refused a notice in every form and place. The subject is the notice's id."""

    title: str = ""
    cause: str = ""
