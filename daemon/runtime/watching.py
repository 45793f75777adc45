"""Runs a detector against live events, and announces each of its findings once."""

import asyncio
import contextlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from daemon.events.model import Event
from daemon.notices.findings import announce
from daemon.notices.model import Notice
from daemon.runtime.detector import Detector, Finding

if TYPE_CHECKING:
    from daemon.runtime.context import Context


async def watch(context: "Context", detector: Detector) -> None:
    early: list[Event] | None = []
    urgent = asyncio.Event()

    def see(event: Event) -> None:
        if early is not None:
            early.append(event)
        elif detector.see(event):
            urgent.set()

    newest = context.last_seq()
    context.subscribe(see, *detector.events)
    async for past in context.history(
        since=context.now() - detector.lookback, names=detector.events
    ):
        if past.seq <= newest:
            detector.see(past)
    missed, early = early or [], None
    for event in missed:
        see(event)
    while True:
        urgent.clear()
        _announce(context, detector.findings(context.now()))
        context.ticked()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(urgent.wait(), detector.interval)


def _announce(context: "Context", findings: Iterable[Finding]) -> None:
    store, mine = context.store, (context.name, context.shadow)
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
            context.emit(f"{context.name}.cleared", known[key], "open", "cleared", key=key)
        new = [finding for key, finding in found.items() if key not in known]
        for finding in new:
            store.execute(
                "INSERT INTO findings VALUES (?, ?, ?, ?)", (*mine, finding.key, finding.subject)
            )
        nudge(context, *new)


def nudge(context: "Context", *findings: Finding) -> None:
    """Log NAME.nudged for each and, unless in shadow, tell the owner and the agent."""
    with context.store.transaction():
        for finding in findings:
            words = {"key": finding.key, "title": finding.title, "text": finding.text}
            context.emit(
                f"{context.name}.nudged",
                finding.subject,
                None,
                "open",
                conversation=finding.conversation,
                **{**finding.detail, **words},
            )
            if finding.tell_agent and finding.conversation:
                context.tell_agent(finding.conversation, finding.tell_agent)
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
