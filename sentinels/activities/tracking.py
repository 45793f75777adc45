"""Applies a batch of events to the work that each belongs to, asking git where it must."""

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from daemon.base.clock import Clock
from daemon.conversations.model import find_project
from daemon.plugin import Context, Conversation, Event, NotFound, events
from sentinels.activities import edits, worktrees
from sentinels.activities.project import Checkout, look_at
from sentinels.activities.work import Work, advance

TRACKED_EVENTS = (
    events.ConversationStarted,
    events.ConversationIntent,
    events.ConversationEnded,
    events.TurnStarted,
    events.TurnEnded,
    events.CallFinished,
    events.CheckpointTaken,
    events.CheckpointUndone,
    events.LoopStarted,
    events.LoopPaused,
    events.LoopResumed,
    events.LoopTurn,  # it has been committed by then
    events.LoopEnded,
)

# Gives the conversation with an id, or raises NotFound.
GetConversation = Callable[[str], Conversation]


def is_only_a_sign_of_life(event: Event) -> bool:
    """True for a call that names no edited file, and for a checkpoint that cannot show one."""
    if taken := event.of(events.CheckpointTaken):
        return not edits.may_show_edits(taken)
    call = event.of(events.CallFinished)
    return call is not None and not call.files


async def track(context: Context, works: dict[str, Work], batch: Sequence[Event]) -> None:
    """Update `works` in place. Git is asked about each checkout at most once a batch."""
    checkouts: dict[str, Checkout] = {}

    async def look(root: str) -> Checkout:
        if root not in checkouts:
            checkouts[root] = await _look_at_checkout(root, works, context.now)
        return checkouts[root]

    for event in batch:
        if taken := event.of(events.CheckpointTaken):
            # A new edit must not collide with another's that has been committed since.
            if edits.has_changes(taken) and _working_in(taken.checkout, works):
                await look(taken.checkout)
            continue
        if event.is_a(events.CheckpointUndone):
            continue
        work = _work_of(event, works, context.conversations.get)
        if work is None:
            continue
        works[work.id] = work
        is_local = work.checkout and not work.host
        if is_local and not is_only_a_sign_of_life(event):
            seen = await look(work.checkout)
            work = replace(works[work.id], project=seen.project, branch=seen.branch, head=seen.head)
            event = _with_real_paths(event)
        works[work.id] = advance(work, event)
    await edits.take_in(context, works, batch)
    await worktrees.take_in(context, works, batch)


def _work_of(
    event: Event, works: dict[str, Work], get_conversation: GetConversation
) -> Work | None:
    """The work that an event belongs to. A loop run and its conversations are one."""
    if started := event.of(events.LoopStarted):
        return works.get(str(event.subject)) or _new_run(event, find_project(started.cwd))
    if event.is_a(events.LoopPaused, events.LoopResumed, events.LoopTurn, events.LoopEnded):
        return works.get(str(event.subject))
    try:
        conversation = get_conversation(event.conversation or "")
    except NotFound:
        return None
    if run := works.get(conversation.run):
        turn = run.turn if run.conversation == conversation.id else 1
        return replace(run, conversation=conversation.id, checkout=conversation.project, turn=turn)
    return works.get(conversation.id) or _new_conversation(event, conversation)


def _new_run(event: Event, checkout: str) -> Work:
    return Work(
        id=str(event.subject),
        kind="run",
        number=-event.seq,
        label=f"{os.path.basename(checkout)} · loop {event.subject}",
        updated=event.ts,
        checkout=checkout,
    )


def _new_conversation(event: Event, conversation: Conversation) -> Work:
    project = conversation.project
    if project and conversation.host:
        project = f"{conversation.host}:{project}"
    return Work(
        id=conversation.id,
        kind="conversation",
        number=-event.seq,
        label=conversation.label,
        updated=event.ts,
        since=event.ts,
        conversation=conversation.id,
        host=conversation.host,
        checkout=conversation.project,
        project=project,
    )


def _with_real_paths(event: Event) -> Event:
    """A checkout is named by its real path, so edited files must be too, to be found in it."""
    if call := event.of(events.CallFinished):
        resolved = replace(call, files=tuple(map(os.path.realpath, call.files)))
        return replace(event, detail=resolved.to_detail())
    return event


def _working_in(root: str, works: dict[str, Work]) -> list[Work]:
    return [work for work in works.values() if work.checkout == root and not work.host]


async def _look_at_checkout(root: str, works: dict[str, Work], clock: Clock) -> Checkout:
    """Ask git about a checkout, and strike what has been committed from all work in it."""
    here = _working_in(root, works)
    known = next((work for work in here if work.head), here[0])
    before = Checkout(project=known.project, head=known.head) if known.head or known.files else None
    seen = await asyncio.to_thread(look_at, root, before)
    for work in here:
        left = tuple(path for path in work.uncommitted if path not in seen.committed)
        head_seen = work.head_seen if work.head == seen.head else clock()
        works[work.id] = replace(work, head=seen.head, head_seen=head_seen, uncommitted=left)
    return seen
