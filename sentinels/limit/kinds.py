"""The events of the Continue button. The subject of each is the conversation's id."""

from daemon.plugin import EventData


class LimitContinued(EventData, event="limit.continued"):
    """The owner pressed Continue."""

    run: str = ""
    by: str = ""


class LimitFinished(EventData, event="limit.finished"):
    """What Continue began is over."""

    run: str = ""
    outcome: str = ""  # woke, done, or the turn's failure
