"""Reports what a conversation left behind when it ended. It never deletes or kills."""

import asyncio
from collections.abc import Iterator

from daemon.base.text import fingerprint
from daemon.plugin import Context, Duration, Event, Finding, Table
from sentinels.leftovers.scan import TRACE_EVENTS, Trace, scan

SHOWN = 10
COMPANY = 3600  # a conversation heard from this lately still has the checkout in hand
CATCH_UP = 3600


class Settings(Table):
    after: Duration = 10  # time for the agent's own children to exit


class Leftovers:
    events = ("leftovers.scanned",)
    interval = 3600.0
    lookback = 86400.0

    def __init__(self, settings: Settings) -> None:
        self._scans: dict[str, Event] = {}  # the latest of each checkout

    def see(self, event: Event) -> bool:
        self._scans[event.detail["checkout"]] = event
        return True

    def findings(self, now: float) -> Iterator[Finding]:
        self._scans = {key: e for key, e in self._scans.items() if now - e.ts < self.lookback}
        for checkout, event in self._scans.items():
            files, count, processes, error = (
                event.detail[key] for key in ("files", "fileCount", "processes", "error")
            )
            left = [f"{count} uncommitted file(s)"] if count else []
            left += [f"{len(processes)} running process(es)"] if processes else []
            lines = [f"In {checkout}:", *files[:SHOWN]]
            lines += [f"and {count - SHOWN} more"] if count > SHOWN else []
            lines += [f"pid {each['pid']}: {each['command']}" for each in processes[:SHOWN]]
            lines += [f"Whether work is uncommitted is unknown: {error}"] if error else []
            if left or error:
                what = f"left {' and '.join(left)}" if left else "its checkout could not be checked"
                yield Finding(
                    key=fingerprint(checkout, files, processes, error),
                    subject=event.subject or "",
                    conversation=event.conversation,
                    title=f"{event.detail['label']} ended, and {what}",
                    text="\n".join(lines),
                    priority="routine",
                    detail={"files": count, "processes": len(processes)},
                )


async def setup(context: Context) -> None:
    def ended(event: Event) -> None:
        # A run's processes end with it, and whoever drives it reports on its changes.
        if event.detail["project"] and not (event.detail["host"] or event.detail["run"]):
            context.spawn(_inspect(context, event))

    async def catch_up(newest: int) -> None:
        names, latest = ("conversation.ended", "leftovers.scanned"), {}
        async for event in context.history(since=context.now() - CATCH_UP, names=names):
            latest[event.conversation] = event
        for event in latest.values():
            if event.event == "conversation.ended" and event.seq <= newest:
                ended(event)

    context.subscribe(ended, "conversation.ended")
    context.spawn(catch_up(context.last_seq()))
    context.watch(Leftovers(context.settings))


async def _inspect(context: Context, end: Event) -> None:
    await asyncio.sleep(end.ts + context.settings.after - context.now())
    who = context.conversations.get(end.conversation or "")
    if who.state != "ended":
        return
    trace = Trace(checkout=who.project, began=who.started, ended=end.ts, agent=end.detail["pid"])
    async for event in context.history(since=who.started, names=TRACE_EVENTS, conversation=who.id):
        trace.see(event)
    in_hand = any(
        (other.host, other.project) == ("", who.project) and other.state != "ended"
        for other in context.conversations.seen_since(context.now() - COMPANY)
    )
    found = await asyncio.to_thread(scan, trace, with_files=not in_hand)
    context.emit(
        "leftovers.scanned", who.id, conversation=who.id, label=who.label, checkout=who.project,
        **found,
    )  # fmt: skip
