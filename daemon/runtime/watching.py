"""Runs a detector against live events, and announces each of its findings once."""

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from daemon.base.tasks import wait_at_most
from daemon.events.kinds import Cleared, Nudged
from daemon.events.model import Event
from daemon.notices.findings import announce
from daemon.notices.model import Notice
from daemon.runtime.detector import Detector, Finding

if TYPE_CHECKING:
    from daemon.runtime.context import Context


async def watch(context: "Context[Any]", detector: Detector) -> None:
    urgent = asyncio.Event()
    # Live events wait here until the detector has seen the stored ones, which keeps their order.
    backlog: list[Event] = []
    has_caught_up = False

    def see(event: Event) -> None:
        if not has_caught_up:
            backlog.append(event)
        elif detector.see(event):
            urgent.set()

    newest_stored = context.last_seq()
    context.subscribe(see, *detector.events)
    since = context.now() - detector.lookback
    async for past in context.history(since=since, names=detector.events):
        if past.seq <= newest_stored:
            detector.see(past)
    has_caught_up = True
    while backlog:
        see(backlog.pop(0))
    while True:
        urgent.clear()
        _announce(context, detector.findings(context.now()))
        context.ticked()
        await wait_at_most(urgent.wait(), detector.interval)


def _announce(context: "Context[Any]", findings: Iterable[Finding]) -> None:
    """Compare with the stored findings: announce the new ones, and clear those that are gone."""
    store = context.store
    mine = (context.name, context.shadow)
    found = {finding.key: finding for finding in findings}
    rows = store.all("SELECT key, subject FROM findings WHERE plugin = ? AND shadow = ?", mine)
    known = {row["key"]: row["subject"] for row in rows}
    if found.keys() == known.keys():
        return
    with store.transaction():
        for key in known.keys() - found.keys():
            store.execute(
                "DELETE FROM findings WHERE plugin = ? AND shadow = ? AND key = ?", (*mine, key)
            )
            context.emit(Cleared(key=key), known[key], "open", "cleared")
        new = [finding for key, finding in found.items() if key not in known]
        for finding in new:
            store.execute(
                "INSERT INTO findings VALUES (?, ?, ?, ?)", (*mine, finding.key, finding.subject)
            )
        nudge(context, *new)


def nudge(context: "Context[Any]", *findings: Finding) -> None:
    """Log NAME.nudged for each and, unless in shadow, tell the owner and the agent."""
    with context.store.transaction():
        for finding in findings:
            to_agent = finding.tell_agent if finding.conversation else ""
            nudged = Nudged(
                key=finding.key, title=finding.title, text=finding.text, to_agent=to_agent or None
            )
            # A finding's own detail is added, but cannot replace these.
            detail = {**finding.detail, **nudged.to_detail()}
            context.emit(
                nudged, finding.subject, None, "open", conversation=finding.conversation, **detail
            )
            if to_agent and finding.conversation:
                context.tell_agent(finding.conversation, to_agent)
        if not context.shadow:
            for_owner = [_notice(finding) for finding in findings if finding.title]
            announce(context.store, context.notices, context.now(), context.name, for_owner)


def _notice(finding: Finding) -> Notice:
    return Notice(
        title=finding.title,
        text=finding.text,
        priority=finding.priority,
        buttons=(finding.buttons,),
        conversation=finding.conversation,
    )
