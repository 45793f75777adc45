"""The page's own events, and those of the stall sentinel that its timeline draws."""

from daemon.plugin import EventData, events


class LoggedIn(EventData, event="web.login"):
    """A one-time link was used."""


class LoggedOut(EventData, event="web.logout"):
    """One browser, or all, no longer stand for the owner."""

    browsers: int = 0
    by: str = ""


class NoticesDismissed(EventData, event="web.dismissed"):
    """The owner put these notices away."""

    notices: tuple[int, ...] = ()


class StallNudged(events.Nudged, event="stall.nudged"):
    """A conversation, which is the subject, has been quiet in mid-turn for `seconds`."""

    seconds: float = 0


class StallCleared(events.Cleared, event="stall.cleared"):
    """That conversation has been heard again, or its turn is over."""
