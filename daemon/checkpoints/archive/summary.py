"""Sorts an archive's history into what one conversation did and what it may have done."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from daemon.checkpoints import marks
from daemon.checkpoints.archive.attribution import (
    WHY_UNATTRIBUTED,
    Attribution,
    Share,
    in_effect,
    runs,
)
from daemon.checkpoints.archive.commits import commits_of
from daemon.checkpoints.archive.database import Archive
from daemon.checkpoints.archive.diffs import Difference, patch_of
from daemon.checkpoints.archive.entries import (
    LEFT_OUT,
    Change,
    Entry,
    has_content,
    how,
    is_left_out,
    parent_of,
)
from daemon.checkpoints.archive.repository import Head
from daemon.checkpoints.archive.terms import Whose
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
        left_out=left_out_changes(found.own) + written_into_ignored(checkout, archive, whose),
        commits=commits(archive, found),
        insertions=patch.insertions,
        deletions=patch.deletions,
        lost=sum(1 for old in deleted if old and old.digest not in written),
        files_before=archive.totals.files - growth,
        diff=patch.text,
    )


def file_changes(changes: dict[str, list[Change]], why: str = "") -> tuple[FileChange, ...]:
    """What these come to, for the files and links that are held."""
    found = []
    for path, some in changes.items():
        if differences := list(_differences(some)):
            was, is_now = differences[0].old is not None, differences[-1].new is not None
            if was or is_now:
                found.append(FileChange(path, how(was=was, is_now=is_now), why))
    return tuple(found)


def _differences(changes: list[Change]) -> Iterator[Difference]:
    for first, last in runs(changes):
        old, new = first.old, last.new
        if not (is_left_out(old) or is_left_out(new)) and (has_content(old) or has_content(new)):
            yield Difference(first.path, _content_of(old), _content_of(new))


def _content_of(entry: Entry | None) -> Entry | None:
    return entry if has_content(entry) else None


def left_out_changes(changes: dict[str, list[Change]]) -> tuple[FileChange, ...]:
    """The changes of which a checkpoint lacks one side. Of a folder, only the folder is named."""
    found = {}
    for path, some in changes.items():
        for first, last in runs(some):
            old, new = first.old, last.new
            unheld = old if is_left_out(old) else new
            if unheld is None or not is_left_out(unheld):
                continue
            is_build_output = old is None and unheld.kind == "ignored"
            is_move_of_head = old and new and unheld.kind == "git"
            # Only the rules have changed, and not the file.
            is_untouched = old and new and all(0 < one.written <= one.since for one in some)
            if not (is_build_output or is_move_of_head or is_untouched):
                change = how(was=old is not None, is_now=new is not None)
                found[path] = FileChange(path, change, _why_left_out(old, new, unheld.kind))
    return tuple(file for path, file in found.items() if not _is_implied(path, changes))


def written_into_ignored(checkout: str, archive: Archive, whose: Whose) -> tuple[FileChange, ...]:
    """No scan enters an ignored folder. Only a call that names a file in it tells of a change."""
    named = frozenset().union(
        *(span.marks for span in whose.spans if span.finished and whose.covers(span))
    )
    return tuple(
        FileChange(path, "modified", "A call was to change a file in it, and git ignores it")
        for path, known in (archive.below("", only_left_out=True) if named else {}).items()
        if known.entry.kind == "ignored" and marks.names_something_in(named, f"{checkout}/{path}")
    )


def _why_left_out(old: Entry | None, new: Entry | None, kind: str) -> str:
    if old and new and is_left_out(old) != is_left_out(new):
        return f"It {'was' if is_left_out(old) else 'is now'} {LEFT_OUT[kind]}"
    return f"It {'is' if new else 'was'} {LEFT_OUT[kind]}"


def _is_implied(path: str, changes: dict[str, list[Change]]) -> bool:
    """Whether the folder that it lies in has itself been left out, or taken in."""
    around = changes.get(parent_of(path), [])
    return any(is_left_out(change.old) or is_left_out(change.new) for change in around)


def commits(archive: Archive, found: Sorted) -> tuple[Commits, ...]:
    def head(entry: Entry | None) -> Head:
        is_readable = entry is not None and entry.kind == "git" and entry.digest
        return Head.decode(archive.content(entry.digest)) if entry and is_readable else Head()

    named = []
    for path, changes in found.own.items():
        # A repository that the conversation has cloned or removed is among what is left out.
        steps = [
            (head(change.old), head(change.new))
            for change in changes
            if change.old and change.new and change.old.kind == change.new.kind == "git"
        ]
        if steps and (made := commits_of(parent_of(path), steps, now=head(archive.entry(path)))):
            named.append(made)
    return tuple(named)
