"""How a plug-in tells the one that lists activities that somebody is listening."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ActivityFollower:
    """Provided by a plug-in that acts on `activity.*` events as they come.

    A change to a topic-intent file brings no event of its own. The files are therefore polled,
    but only while there is a follower.
    """

    topic_poll: float  # the most seconds for which such a change may go unnoticed
