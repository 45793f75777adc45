"""The events that only this sentinel reads."""

from typing import TypedDict

from daemon.plugin import EventData


class LeftProcess(TypedDict):
    pid: int
    command: str


class CheckoutScanned(EventData, event="leftovers.scanned"):
    """What an ended conversation left in its checkout. The subject is the conversation's id."""

    label: str = ""
    checkout: str = ""
    files: tuple[str, ...] = ()  # the first of the uncommitted ones
    file_count: int = 0
    processes: tuple[LeftProcess, ...] = ()
    error: str = ""  # why git could not say what is uncommitted
