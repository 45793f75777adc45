"""Sorts an archive's history into what one conversation did and what it may have done."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from daemon.checkpoints.archive.attribution import (
    WHY_UNATTRIBUTED,
    Attribution,
    Run,
    Share,
    in_effect,
    runs,
)
from daemon.checkpoints.archive.commits import commits_of
from daemon.checkpoints.archive.database import Archive
from daemon.checkpoints.archive.diffs import Difference, patch_of
from daemon.checkpoints.archive.entries import (
    LEFT_OUT,
    MOVED,
    Change,
    Entry,
    has_content,
    how,
    is_left_out,
    parent_of,
)
from daemon.checkpoints.archive.repository import head_in
from daemon.checkpoints.archive.terms import Whose
from daemon.checkpoints.archive.unseen import has_lost_history, unseen_changes
from daemon.checkpoints.model import Changes, Commits, FileChange


@dataclass
class Sorted:
    """Each by path, oldest first."""

    history: dict[str, list[Change]]  # everyone's
    own: dict[str, list[Change]] = field(default_factory=dict)
    contested: dict[str, list[Change]] = field(default_factory=dict)
    unsure: dict[str, list[Change]] = field(default_factory=dict)

    def still_in_effect(self, changes: dict[str, list[Change]]) -> dict[str, list[Change]]:
        found = {}
        for path, some in changes.items():
            effective = in_effect(self.history[path])
            if remaining := [change for change in some if change.moment in effective]:
                found[path] = remaining
        return found

    def unattributed(self) -> tuple[FileChange, ...]:
        found = {}
        for share, changes in (("unsure", self.unsure), ("contested", self.contested)):
            for file in file_changes(self.still_in_effect(changes), WHY_UNATTRIBUTED[share]):
                found[file.path] = file
        return tuple(found[path] for path in sorted(found))


def sort_history(checkout: str, archive: Archive, whose: Whose) -> Sorted:
    attribution = Attribution(checkout, whose)
    found = Sorted(archive.history(attribution.start))
    piles: dict[Share, dict[str, list[Change]]] = {
        "own": found.own,
        "contested": found.own if whose.unattributed else found.contested,
        "unsure": found.own if whose.unattributed else found.unsure,
    }
    for path in sorted(found.history):
        for change in found.history[path]:
            if (share := attribution.share(change)) != "other":
                piles[share].setdefault(path, []).append(change)
    return found


def summarise(checkout: str, archive: Archive, whose: Whose, *, with_diff: bool) -> Changes:
    found = sort_history(checkout, archive, whose)
    files = file_changes(found.own)
    differences = [one for file in files for one in _differences(found.own[file.path])]
    patch = patch_of(differences, archive, with_text=with_diff)
    in_force = found.still_in_effect(found.own)
    written = {new.digest for _, _, new in differences if new}
    deleted = [found.own[file.path][0].old for file in files if file.change == "deleted"]
    growth = sum(
        has_content(all_[-1].new) - has_content(all_[0].old) for all_ in found.history.values()
    )
    return Changes(
        checkout=checkout,
        files=files,
        undone=tuple(file.path for file in files if file.path not in in_force),
        unattributed=found.unattributed(),
        left_out=left_out_changes(found.own) + unseen_changes(checkout, archive, whose, found.own),
        commits=commits(checkout, archive, found),
        insertions=patch.insertions,
        deletions=patch.deletions,
        lost=sum(1 for old in deleted if old and old.digest not in written),
        files_before=archive.totals.files - growth,
        diff=patch.text,
    )


def file_changes(changes: dict[str, list[Change]], why: str = "") -> tuple[FileChange, ...]:
    """What these come to, for the files and links that an undo can put back."""
    found = []
    for path, some in changes.items():
        if differences := list(_differences(some)):
            # A file that it made and removed again counts if someone else wrote in it between.
            was, is_now = differences[0].old is not None, differences[-1].new is not None
            found.append(FileChange(path, how(was=was or not is_now, is_now=is_now), why))
        elif any(map(_is_edit_of_newly_ignored, runs(some))):
            found.append(FileChange(path, "modified", why))
    return tuple(found)


def _is_edit_of_newly_ignored(run: Run) -> bool:
    """No checkpoint has its new lines to show, but one has what it was."""
    old, new = run.first.old, run.last.new
    is_ignored_file = new is not None and new.kind == "ignored" and bool(new.digest)
    return has_content(old) and is_ignored_file and not run.is_untouched


def _differences(changes: list[Change]) -> Iterator[Difference]:
    for first, last in runs(changes):
        old, new = first.old, last.new
        if not (is_left_out(old) or is_left_out(new)) and (has_content(old) or has_content(new)):
            yield Difference(first.path, _content_of(old), _content_of(new))


def _content_of(entry: Entry | None) -> Entry | None:
    return entry if has_content(entry) else None


def left_out_changes(
    changes: dict[str, list[Change]], restored: Container[str] = ()
) -> tuple[FileChange, ...]:
    """The changes of which a checkpoint lacks one side. Of a folder, only the folder is named."""
    found = {}
    for path, some in changes.items():
        for run in runs(some):
            old, new = run.first.old, run.last.new
            unheld = old if is_left_out(old) else new
            if not (unheld and _is_beyond_an_undo(run, unheld)) or _is_implied(run, changes):
                continue
            if is_left_out(old) or path not in restored:
                found[path] = _left_out_change(path, old, new, unheld.kind)
    return tuple(found.values())


def _is_beyond_an_undo(run: Run, unheld: Entry) -> bool:
    old, new = run.first.old, run.last.new
    if not is_left_out(unheld) or _is_edit_of_newly_ignored(run):
        return False
    if old is None or new is None:
        is_build_output = old is None and unheld.kind == "ignored"
        return not is_build_output
    is_move_of_head = unheld.kind == "git"
    return unheld == MOVED or not (is_move_of_head or run.is_untouched)


def _left_out_change(path: str, old: Entry | None, new: Entry | None, kind: str) -> FileChange:
    if old == MOVED:
        return FileChange(path, "added", "It was moved here from a path that no checkpoint holds")
    if old and new and is_left_out(old) != is_left_out(new):
        verb = "was" if is_left_out(old) else "is now"
    else:
        verb = "is" if new else "was"
    change = how(was=old is not None, is_now=new is not None)
    return FileChange(path, change, f"It {verb} {LEFT_OUT[kind]}")


def _is_implied(run: Run, changes: dict[str, list[Change]]) -> bool:
    """Whether it only went with its folder, when that was left out or taken in."""
    return any(
        change.moment == run.last.moment and (is_left_out(change.old) or is_left_out(change.new))
        for change in changes.get(parent_of(run.last.path), [])
    )


def commits(checkout: str, archive: Archive, found: Sorted) -> tuple[Commits, ...]:
    named = []
    for path, changes in found.own.items():
        # A repository that it has cloned, removed or replaced is among what is left out.
        steps = [
            (head_in(archive, change.old), head_in(archive, change.new))
            for change in changes
            if change.old and change.new and change.old.kind == change.new.kind == "git"
        ]
        if not steps or has_lost_history(checkout, archive, changes):
            continue
        if made := commits_of(parent_of(path), steps, now=head_in(archive, archive.entry(path))):
            named.append(made)
    return tuple(named)
