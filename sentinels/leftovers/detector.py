"""Turns the latest scan of each checkout into a finding, if anything was left there."""

from collections.abc import Iterator

from daemon.base.text import fingerprint
from daemon.plugin import Duration, Event, Finding, Table
from sentinels.leftovers.kinds import CheckoutScanned

MOST_SHOWN = 10  # of the files, and of the processes


class Settings(Table):
    after: Duration = 10  # time for the agent's own children to exit


class Leftovers:
    """A finding stands for a day, or until a later scan of its checkout finds something else."""

    events = (CheckoutScanned,)
    interval = 3600.0
    lookback = 86400.0

    def __init__(self, settings: Settings) -> None:
        self._latest: dict[str, Event] = {}  # by checkout

    def see(self, event: Event) -> bool:
        self._latest[event.read(CheckoutScanned).checkout] = event
        return True

    def findings(self, now: float) -> Iterator[Finding]:
        self._latest = {
            checkout: event
            for checkout, event in self._latest.items()
            if now - event.ts < self.lookback
        }
        for event in self._latest.values():
            scan = event.read(CheckoutScanned)
            if scan.file_count or scan.processes or scan.error:
                yield Finding(
                    key=fingerprint(scan.checkout, scan.files, scan.processes, scan.error),
                    subject=event.subject or "",
                    conversation=event.conversation,
                    title=_title(scan),
                    text="\n".join(_lines(scan)),
                    priority="routine",
                    detail={"files": scan.file_count, "processes": len(scan.processes)},
                )


def _title(scan: CheckoutScanned) -> str:
    left = []
    if scan.file_count:
        left.append(f"{scan.file_count} uncommitted file(s)")
    if scan.processes:
        left.append(f"{len(scan.processes)} running process(es)")
    what = f"left {' and '.join(left)}" if left else "its checkout could not be checked"
    return f"{scan.label} ended, and {what}"


def _lines(scan: CheckoutScanned) -> Iterator[str]:
    yield f"In {scan.checkout}:"
    yield from scan.files[:MOST_SHOWN]
    if scan.file_count > MOST_SHOWN:
        yield f"and {scan.file_count - MOST_SHOWN} more"
    for process in scan.processes[:MOST_SHOWN]:
        yield f"pid {process['pid']}: {process['command']}"
    if scan.error:
        yield f"Whether work is uncommitted is unknown: {scan.error}"
