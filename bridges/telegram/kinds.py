"""The one event that other chats do not have."""

from daemon.plugin import EventData


class GroupMigrated(EventData, event="telegram.migrated"):
    """The group became a supergroup. `before` and `after` hold its ids."""
