"""The events that the bridge writes."""

from daemon.plugin import EventData


class HealthChanged(EventData, event="telegram.health"):
    """The state of one part of the bridge changed. The subject names the part."""

    cause: str = ""


class GroupMigrated(EventData, event="telegram.migrated"):
    """The group became a supergroup. `before` and `after` hold its ids."""


class StrangerIgnored(EventData, event="telegram.ignored"):
    """Someone who is not listed wrote or tapped. The subject is their id."""


class UpdateSkipped(EventData, event="telegram.skipped"):
    """An update could not be read or handled. The subject is its id."""

    cause: str = ""


class MessageRefused(EventData, event="telegram.refused"):
    """Telegram refused a notice in every form and every chat. The subject is the notice's id."""

    title: str = ""
    cause: str = ""
