"""Questions that an archive answers without reading any file's content."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from daemon.checkpoints.archive.commits import commits_of
from daemon.checkpoints.archive.database import Archive
from daemon.checkpoints.archive.entries import LEFT_OUT, Change, has_content, parent_of
from daemon.checkpoints.archive.repository import head_in
from daemon.checkpoints.archive.summary import file_changes, sort_history
from daemon.checkpoints.archive.terms import Whose
from daemon.checkpoints.model import Edit


class HeadMove(NamedTuple):
    moment: int
    folder: str  # the repository's, with a slash at its end; empty for the checkout's own
    made_commits: bool


def edits_of(checkout: str, archive: Archive, whose: Whose) -> tuple[Edit, ...]:
    """Oldest first. Files that git rewrote for a pull or a switch of branches are no edits."""
    found = sort_history(checkout, archive, whose)
    in_force = found.still_in_effect(found.own)
    standing = {file.path for file in file_changes(in_force)}
    moves = list(_head_moves(archive, found.history))
    edits = []
    for path, own in found.own.items():
        around = [move for move in moves if path.startswith(move.folder)]
        by_git = {move.moment for move in around if not move.made_commits}
        moments = [
            change.moment
            for change in in_force.get(path, own)
            if change.moment not in by_git and (has_content(change.old) or has_content(change.new))
        ]
        if moments:
            edit = Edit(
                path=path,
                moment=moments[-1],
                stands=path in standing,
                head_has_moved=any(move.moment >= moments[-1] for move in around),
            )
            edits.append(edit)
    return tuple(sorted(edits, key=lambda edit: edit.moment))


def _head_moves(archive: Archive, history: dict[str, list[Change]]) -> Iterator[HeadMove]:
    for path, changes in history.items():
        if os.path.basename(path) != ".git":
            continue
        for change in changes:
            before, after = head_in(archive, change.old), head_in(archive, change.new)
            if before.commit != after.commit:
                commits = commits_of(parent_of(path), [(before, after)], now=after)
                made = bool(commits and commits.made)
                yield HeadMove(change.moment, path.removesuffix(".git"), made)


def left_out_by_cause(archive: Archive) -> dict[str, list[str]]:
    """Without git's own stores, which no checkpoint is expected to hold."""
    found: dict[str, list[str]] = {}
    for path, known in sorted(archive.below("", only_left_out=True).items()):
        if known.entry.kind != "git":
            found.setdefault(LEFT_OUT[known.entry.kind], []).append(path)
    return found
