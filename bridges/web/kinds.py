"""The page's own events."""

from daemon.plugin import EventData


class LoggedIn(EventData, event="web.login"):
    """A one-time link was used."""


class LoggedOut(EventData, event="web.logout"):
    """One browser, or all, no longer stand for the owner."""

    browsers: int = 0
    by: str = ""


class NoticesDismissed(EventData, event="web.dismissed"):
    """The owner put these notices away."""

    notices: tuple[int, ...] = ()
