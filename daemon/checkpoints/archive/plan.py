"""Works out what an undo should make of each path. It writes nothing in the checkout."""

import os
from dataclasses import dataclass, field

from daemon.checkpoints.archive import disk
from daemon.checkpoints.archive.attribution import Run
from daemon.checkpoints.archive.database import Archive
from daemon.checkpoints.archive.entries import (
    LEFT_OUT,
    Change,
    Entry,
    Step,
    digest_of,
    folders_above,
    has_content,
    inside,
    is_folder,
    is_left_out,
    parent_of,
)
from daemon.checkpoints.archive.merging import without_edit
from daemon.checkpoints.archive.terms import Place

USUAL_FOLDER = Entry("folder", 0o755)


@dataclass
class Plan:
    steps: dict[str, Step] = field(default_factory=dict)
    conflicts: dict[str, str] = field(default_factory=dict)  # the paths left alone, and why
    in_part: set[str] = field(default_factory=set)  # where a step takes back only the later runs
    merged: dict[bytes, bytes] = field(default_factory=dict)  # new contents, by their digests

    def give_up(self, path: str, why: str) -> None:
        self.steps.pop(path, None)
        self.conflicts[path] = why


class _Conflict(Exception):
    pass


class Planner:
    """Tell it of each path, then `finish`. The archive must have been scanned just before."""

    def __init__(self, place: Place, archive: Archive, history: dict[str, list[Change]]) -> None:
        self._place = place
        self._archive = archive
        self._history = history
        self.plan = Plan()

    def take_back(
        self, path: str, runs: list[Run], *, reverts: tuple[int, ...] = (), back_to: int = 0
    ) -> None:
        """All of these runs, or none. But what they have wiped out always comes back."""
        # What was left out cannot be brought back, and what is left out is never taken away.
        runs = [
            run
            for run in runs
            if not is_left_out(run.first.old) and (run.first.old or not is_left_out(run.last.new))
        ]
        if not runs:
            return
        present, unheld = self._present(path)
        first, last = runs[-1]
        runs[-1] = Run(first, last._replace(new=self._as_it_left_it(last, present)))
        target, taken = present, None
        for run in reversed(runs):
            try:
                target = self._reverted(
                    target, old=run.first.old, new=run.last.new, is_held=not unheld
                )
            except _Conflict as conflict:
                if not (taken and self._is_wiped_out(present, run.last.new, taken.first.old)):
                    self.plan.give_up(path, str(conflict))
                    return
                reverts = tuple(moment for moment in reverts if moment >= taken.first.moment)
                self.plan.in_part.add(path)
                break
            taken = run
        if target == present:
            return
        if unheld and present and not self._may_replace(path, present, target):
            self.plan.give_up(path, _why_unheld(unheld))
        else:
            self.plan.steps[path] = Step(present, target, reverts, back_to)

    def finish(self) -> Plan:
        """Make the steps fit together as a tree."""
        for path in sorted(self.plan.steps, reverse=True):  # what lies in a folder comes first
            step = self.plan.steps[path]
            if is_folder(step.present) and not is_folder(step.target):
                self._check_emptied(path, step)
        for path in sorted(self.plan.steps):
            if self.plan.steps[path].target:
                self._make_way(path)
        return self.plan

    # One path

    def _present(self, path: str) -> tuple[Entry | None, str]:
        """Its entry and, if the archive does not hold it, the kind that says why."""
        for outer in (path, *folders_above(path)):
            if entry := self._archive.entry(outer):
                if is_left_out(entry):
                    seen = disk.look(self._place.checkout, path, self._place.max_file_size)
                    return seen, entry.kind
                return (entry if outer == path else None), ""
        return None, ""

    def _as_it_left_it(self, change: Change, present: Entry | None) -> Entry | None:
        """Its new entry. For a file that it left out, the content, where that can be known."""
        if not (change.new and is_left_out(change.new)):
            return change.new
        known = self._archive.known(change.path)
        if known and disk.left_out(change.new.kind, disk.unpacked_stamp(known.stamp)) == change.new:
            return present  # it has not been written since
        undos = (one for one in self._history[change.path] if change.moment in one.reverts)
        return next((undo.old for undo in undos if has_content(undo.old)), change.new)

    def _is_wiped_out(self, now: Entry | None, old: Entry | None, new: Entry | None) -> bool:
        """Whether someone's change from `old` to `new` is no longer whole in `now`."""
        try:
            return has_content(new) and self._reverted(now, old=old, new=new, is_held=True) == now
        except _Conflict:
            return True

    def _may_replace(self, path: str, present: Entry, target: Entry | None) -> bool:
        """For what is left out: a file is copied first, and only what an undo made is removed."""
        if any(is_kind(present) and is_kind(target) for is_kind in (has_content, is_folder)):
            return True
        latest = self._history[path][-1]
        return latest.is_undo and latest.new == present

    def _reverted(
        self, now: Entry | None, *, old: Entry | None, new: Entry | None, is_held: bool
    ) -> Entry | None:
        """What `now` becomes without the change from `old` to `new`."""
        if now in (old, new):
            return old
        if new and is_left_out(new):
            if now is None or (is_folder(now) and is_folder(old)):
                return old
            if is_held:
                raise _Conflict("It has been changed since, while no checkpoint held it")
            raise _Conflict(_why_unheld(new.kind))
        if is_folder(now) and not (has_content(old) or has_content(new)):
            # Someone else has made this folder again, or given it a mode of their own.
            return None if old is None else now
        if now is None:
            if old and new and old.kind != new.kind:
                return old  # an undo removes the one before it makes the other
            if is_folder(old):
                return None
            raise _Conflict("It has been deleted or moved since")
        if old is None:
            raise _Conflict("The agent added it, and it has been changed since")
        if new is None:
            raise _Conflict("The agent deleted it, and another has been made since")
        if is_left_out(now):
            raise _Conflict(_why_unheld(now.kind))
        if not now.kind == old.kind == new.kind == "file":
            raise _Conflict("It has been replaced since")
        return Entry("file", _merged_mode(now, old, new), self._merged_content(now, old, new))

    def _merged_content(self, now: Entry, old: Entry, new: Entry) -> bytes:
        if now.digest in (old.digest, new.digest):
            return old.digest
        if old.digest == new.digest:
            return now.digest
        present, before, after = (self._content(entry.digest) for entry in (now, old, new))
        merged = without_edit(present, before=before, after=after, folder=self._archive.folder)
        if merged is None:
            raise _Conflict("The same lines have been changed since")
        self.plan.merged[digest_of(merged)] = merged
        return digest_of(merged)

    def _content(self, digest: bytes) -> bytes:
        if digest in self.plan.merged:
            return self.plan.merged[digest]
        if not self._archive.has_content(digest):
            raise _Conflict(_why_unheld("ignored"))
        return self._archive.content(digest)

    # The tree

    def _outcome(self, path: str) -> Entry | None:
        step = self.plan.steps.get(path)
        return step.target if step else self._present(path)[0]

    def _check_emptied(self, folder: str, step: Step) -> None:
        """A folder goes only if nothing stays in it."""
        if self._present(folder)[1]:  # it is left out, so no scan has listed it
            names = os.listdir(os.path.join(self._place.checkout, folder))
        else:
            names = list(self._archive.in_folder(folder))
        if not any(self._outcome(inside(folder, name)) for name in names):
            return
        if step.target is None:
            del self.plan.steps[folder]
        else:
            self.plan.give_up(folder, "A folder with other files is in its place")

    def _make_way(self, path: str) -> None:
        """See that there is a folder for it."""
        missing = []
        folder = path
        while folder := parent_of(folder):
            outcome = self._outcome(folder)
            if is_folder(outcome):
                break
            if outcome:
                self.plan.give_up(path, f"{folder} is no longer a folder")
                return
            missing.append(folder)
        for folder in missing:
            step = self.plan.steps.pop(folder, Step(None, None))
            if not is_folder(step.present):
                self.plan.steps[folder] = step._replace(target=self._as_it_was(folder))

    def _as_it_was(self, folder: str) -> Entry:
        earlier = (change.old for change in reversed(self._history.get(folder, [])))
        return next((entry for entry in earlier if entry and is_folder(entry)), USUAL_FOLDER)


def _merged_mode(now: Entry, old: Entry, new: Entry) -> int:
    """Each bit that the change flipped goes back, and every other bit stays."""
    flipped = old.mode ^ new.mode
    return now.mode & ~flipped | old.mode & flipped


def _why_unheld(kind: str) -> str:
    return f"What is there now is {LEFT_OUT[kind]}, so no checkpoint holds it. Move it away first"
