"""Finds what is edited in a run's worktree, where no checkpoints follow the run's calls.

Git says which files have changed, and the time of a file's last change says in whose call that
was. The loop's own commit would come too late, since only uncommitted edits collide.
"""

import asyncio
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from daemon.base.calls import within
from daemon.plugin import Context, Event, events
from sentinels.activities.project import GitError, changed_at, changes_since, shown
from sentinels.activities.work import Work, with_files

LONGEST_CALL = 3600  # seconds for which the start of a call is looked for
CLOCK_TICK = 0.01  # seconds by which a file's time may lag behind the clock

_WRITING = ("shell", "write", "other")
_CALL_EVENTS = (events.CallStarted, events.ApprovalTaken, events.CallFinished, events.TurnEnded)


@dataclass(frozen=True)
class Span:
    """The time in which a call that may write was running."""

    began: float
    ended: float = math.inf
    result: int | None = None  # the number of its `call.finished`

    def holds(self, moment: float) -> bool:
        return self.began - CLOCK_TICK <= moment <= self.ended


def followed_here(context: Context, works: Iterable[Work]) -> list[Work]:
    """Each run with a worktree, and whoever works there while it is live.

    Checkpoints cannot tell the work of such a visitor's scripts from the run's.
    """
    folder = str(context.home.worktrees)
    inside = [work for work in works if not work.host and within(work.checkout, folder)]
    in_use = {work.checkout for work in inside if work.kind == "run" and work.live}
    return [
        work
        for work in inside
        if work.conversation and (work.kind == "run" or work.checkout in in_use)
    ]


async def take_in(context: Context, works: dict[str, Work], batch: Sequence[Event]) -> None:
    """Update `works` in place, with what the calls have changed that ended in this batch."""
    results = [
        event
        for event in batch
        if (call := event.of(events.CallFinished)) and call.kind in _WRITING
    ]
    followed = followed_here(context, works.values()) if results else []
    callers = {event.conversation for event in results}
    for checkout in {work.checkout for work in followed if work.conversation in callers}:
        here = [work for work in followed if work.checkout == checkout]
        since = results[0].ts - LONGEST_CALL
        spans = {work.id: await _read_spans(context, work, since) for work in here}
        try:
            found = await asyncio.to_thread(survey, here, spans, {event.seq for event in results})
        except GitError as error:
            context.log.debug("edits are not known", checkout=checkout, cause=str(error))
        else:
            works.update((work.id, work) for work in found)


async def _read_spans(context: Context, work: Work, since: float) -> list[Span]:
    past = context.history(since=since, names=_CALL_EVENTS, conversation=work.conversation)
    return spans_of([event async for event in past], since)


def spans_of(past: Iterable[Event], since: float) -> list[Span]:
    """From one conversation's events. A call without a result may run until its turn ends."""
    spans = []
    running: dict[int | None, float] = {}
    held: dict[int | None, float] = {}
    for event in past:
        if started := event.of(events.CallStarted):
            if started.kind in _WRITING and started.may_run:
                (held if started.way == "hold" else running)[started.call] = event.ts
        elif finished := event.of(events.CallFinished):
            if finished.kind in _WRITING and finished.call is not None:
                began = running.pop(finished.call, held.pop(finished.call, since))
                spans.append(Span(began, event.ts, event.seq))
        elif event.is_a(events.ApprovalTaken):
            running = dict.fromkeys(held, event.ts) | running
        else:
            spans += [Span(began, event.ts) for began in running.values()]
            running, held = {}, {}
    return spans + [Span(began) for began in running.values()]


def survey(here: Sequence[Work], spans: dict[str, list[Span]], results: set[int]) -> list[Work]:
    """A file that changed during the calls of two is nobody's. It blocks."""
    checkout = here[0].checkout
    fresh = {key: [span for span in own if span.result in results] for key, own in spans.items()}
    starts = [span.began for own in fresh.values() for span in own]
    if not starts:
        return []
    dirty, committed = changes_since(checkout, min(starts))
    times = {path: changed_at(checkout, path) for path in sorted(dirty | committed)}
    gone = {shown(path) for path in times if not os.path.lexists(f"{checkout}/{path}")}
    still_dirty = set(map(shown, dirty))
    surveyed = []
    for work in here:
        others = [span for key in spans if key != work.id for span in spans[key]]
        # A file that is gone has only its folder's time, which any new file there moves.
        theirs = gone & {name for other in here if other is not work for name in other.files}
        edited = [
            shown(path)
            for path, moment in times.items()
            if any(span.holds(moment) for span in fresh[work.id])
            and not any(span.holds(moment) for span in others)
            and shown(path) not in theirs
        ]
        # Git never calls an ignored file dirty, and only an edit tool tells of one.
        left = tuple(name for name in work.uncommitted if name in still_dirty or name in work.named)
        uncommitted = [name for name in edited if name in still_dirty]
        surveyed.append(
            with_files(replace(work, uncommitted=left), edited, uncommitted=uncommitted)
        )
    return surveyed
