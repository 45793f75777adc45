"""The events that only this sentinel reads. The subject is the pair's key, unless it says so."""

from daemon.plugin import EventData


class MergeTried(EventData, event="overlap.scanned"):
    """A trial merge of two checkouts had a new result. The subject is the first checkout."""

    checkouts: tuple[str, str] = ("", "")
    outcome: str = ""  # clean, conflict or unknown
    files: tuple[str, ...] = ()  # those in conflict
    reason: str = ""  # why the outcome is unknown


class PairEvent(EventData):
    """What is known of an overlap. It is also the detail of a nudge."""

    pair: tuple[str, ...] = ()  # the ids of the earlier and the later activity
    findings: tuple[str, ...] = ()  # same-file, conflict or same-work
    evidence: tuple[str, ...] = ()


class PairDetected(PairEvent, event="overlap.detected"):
    """Two activities have begun to overlap."""


class PairSuppressed(PairEvent, event="overlap.suppressed"):
    """They overlap, but no nudge is due."""

    reason: str = ""  # muted, grouped, cooldown or unchanged


class PairCleared(EventData, event="overlap.cleared"):
    """They overlap no more."""


class PairMuted(EventData, event="overlap.muted"):
    """The owner wants to hear no more of them."""

    by: str = ""
