"""Takes the files of each piece of work from the checkpoints, which also see the shell's edits.

Where there are none, as on another host, the work keeps the files that its edit tools have named.
"""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace

from daemon.checkpoints.model import MICROSECONDS, Edit
from daemon.plugin import Context, Event, Refusal, events
from sentinels.activities import worktrees
from sentinels.activities.project import as_text, changed_at, shown, standing_of
from sentinels.activities.work import MOST_FILES, Work, with_files, without_files


def may_show_edits(taken: events.CheckpointTaken) -> bool:
    """A turn's end always may: a scan that became no checkpoint can have found the change."""
    return taken.why == "turn-end" or has_changes(taken)


def has_changes(taken: events.CheckpointTaken) -> bool:
    return bool(taken.added or taken.modified or taken.deleted)


async def take_in(context: Context, works: dict[str, Work], batch: Sequence[Event]) -> None:
    """Update `works` in place. The checkpoints are asked only about those that a batch concerns."""
    undone = {undo.checkout for event in batch if (undo := event.of(events.CheckpointUndone))}
    changed = set()
    concerned = set()
    for event in batch:
        if (taken := event.of(events.CheckpointTaken)) and may_show_edits(taken):
            concerned.add(event.conversation)
            # One conversation's checkpoint may be the first to see what another has done.
            if has_changes(taken):
                changed.add(taken.checkout)
    elsewhere = {work.id for work in worktrees.followed_here(context, works.values())}
    for work in list(works.values()):
        if work.host or not work.conversation or work.id in elsewhere:
            continue
        is_stirred = work.conversation in concerned or (work.running and work.checkout in changed)
        if is_stirred or work.checkout in undone:
            try:
                works[work.id] = await _read(context, work, after_undo=work.checkout in undone)
            except Refusal as refusal:
                context.log.debug("edits are not known", work=work.id, cause=str(refusal))


async def _read(context: Context, work: Work, *, after_undo: bool) -> Work:
    """Only its latest turns are read, unless a file may have to go: an earlier one may keep it."""
    who = context.conversations.get(work.conversation or "")
    from_turn = 1 if after_undo else work.turn
    edits = await context.checkpoints.edits(who, from_turn=from_turn)
    if from_turn > 1 and not _void(edits).isdisjoint(work.files):
        edits = await context.checkpoints.edits(who)
    work = without_files(work, _void(edits))
    fresh = [
        edit
        for edit in [edit for edit in edits if edit.stands][-MOST_FILES:]
        # An old edit comes back with the undo of an undo.
        if edit.moment > work.edited or shown(edit.path) not in work.files
    ]
    if fresh:
        uncommitted = await asyncio.to_thread(_uncommitted, work, fresh)
        work = with_files(work, [shown(edit.path) for edit in fresh], uncommitted=uncommitted)
    return replace(work, turn=who.turn, edited=max([work.edited, *(edit.moment for edit in fresh)]))


def _void(edits: Sequence[Edit]) -> set[str]:
    return {shown(edit.path) for edit in edits if not edit.stands}


def _uncommitted(work: Work, edits: Sequence[Edit]) -> list[str]:
    """One call may both edit and commit, so git is asked if HEAD has moved since an edit."""
    checkout = work.checkout
    # The checkpoints know nothing of a commit that is later than their last scan.
    head_seen = work.head_seen * MICROSECONDS
    doubtful = [edit.path for edit in edits if edit.head_has_moved or edit.moment < head_seen]
    tracked, dirty = standing_of(checkout, doubtful) if doubtful else (set(), set())

    def is_committed(edit: Edit) -> bool:
        if edit.path not in doubtful:
            return False
        if as_text(edit.path) in dirty:  # which may be a later edit, and another's
            was_struck = shown(edit.path) in work.files and shown(edit.path) not in work.uncommitted
            return was_struck and changed_at(checkout, edit.path) * MICROSECONDS > edit.moment
        return as_text(edit.path) in tracked or not os.path.lexists(f"{checkout}/{edit.path}")

    return [shown(edit.path) for edit in edits if not is_committed(edit)]
