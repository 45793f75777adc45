"""What can be told of changes inside the folders that no scan enters: ignored ones, and `.git`."""

import os
from collections.abc import Sequence

from daemon.checkpoints import marks
from daemon.checkpoints.archive import disk
from daemon.checkpoints.archive.database import Archive, Known
from daemon.checkpoints.archive.entries import Change, parent_of
from daemon.checkpoints.archive.repository import Repository, head_in
from daemon.checkpoints.archive.terms import Whose
from daemon.checkpoints.model import FileChange, Span

WHY_HISTORY_IS_GONE = "It no longer has the commit that was checked out, nor perhaps any other"


def unseen_changes(
    checkout: str, archive: Archive, whose: Whose, own: dict[str, list[Change]]
) -> tuple[FileChange, ...]:
    found = [
        FileChange(path, "modified", WHY_HISTORY_IS_GONE)
        for path, changes in own.items()
        if has_lost_history(checkout, archive, changes)
    ]
    calls = [span for span in whose.spans if span.finished and span.marks and whose.covers(span)]
    named = frozenset().union(*(call.marks for call in calls))
    for path, known in (archive.below("", only_left_out=True) if calls else {}).items():
        if known.entry.kind != "ignored" or known.entry.digest:
            continue  # a scan sees what becomes of an ignored file
        is_new = path in own and own[path][0].old is None
        if marks.names_something_in(named, f"{checkout}/{path}"):
            why = "A call was to change a file in it, and git ignores it"
        elif not is_new and _may_have_been_remade(f"{checkout}/{path}", known, calls):
            why = "A call was to change it, and git ignores it"
        else:
            continue
        found.append(FileChange(path, "modified", why))
    return tuple(found)


def _may_have_been_remade(folder: str, known: Known, calls: list[Span]) -> bool:
    """As by `rm -r build && mkdir build`. The same call with `mkdir -p` alone changes nothing."""
    changed = disk.unpacked_stamp(known.stamp).ctime // 1000
    return any(call.began < changed and marks.names(call.marks, folder) for call in calls)


def has_lost_history(checkout: str, archive: Archive, changes: Sequence[Change]) -> bool:
    """Whether these changes of one path have put another repository in the place of a `.git`."""
    path, first, last = changes[0].path, changes[0].old, changes[-1].new
    if os.path.basename(path) != ".git" or not (last and last.kind == "git"):
        return False
    commit = head_in(archive, first).commit
    if not commit or any(move[0] == commit for move in head_in(archive, last).moves):
        return False
    return not Repository(checkout, parent_of(path), archive).has_commit(commit)
