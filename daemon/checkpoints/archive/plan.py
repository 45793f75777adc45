"""Works out what an undo should make of each path. It writes nothing in the checkout."""

from dataclasses import dataclass, field
from typing import NamedTuple

from daemon.checkpoints.archive import disk
from daemon.checkpoints.archive.attribution import Run
from daemon.checkpoints.archive.database import Archive
from daemon.checkpoints.archive.entries import (
    LEFT_OUT,
    Change,
    Entry,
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


class Step(NamedTuple):
    """Turns one path from `present` into `target`. For the rest, see `Change`."""

    present: Entry | None
    target: Entry | None
    reverts: tuple[int, ...] = ()
    back_to: int = 0


@dataclass
class Plan:
    steps: dict[str, Step] = field(default_factory=dict)
    conflicts: dict[str, str] = field(default_factory=dict)  # the paths left alone, and why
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
        """All of these runs, or none."""
        # What was left out cannot be brought back, and what is left out is never taken away.
        runs = [
            run
            for run in runs
            if not is_left_out(run.first.old) and (run.first.old or not is_left_out(run.last.new))
        ]
        if not runs:
            return
        present, unheld = self._present(path)
        target = present
        if not unheld and self._is_as_it_was_left_out(runs[-1].last):
            runs[-1] = Run(runs[-1].first, runs[-1].last._replace(new=present))
        try:
            for first, last in reversed(runs):
                target = self._reverted(target, old=first.old, new=last.new, is_held=not unheld)
        except _Conflict as conflict:
            self.plan.give_up(path, str(conflict))
            return
        if target == present:
            return
        if unheld and present and not (is_folder(present) and is_folder(target)):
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

    def _is_as_it_was_left_out(self, change: Change) -> bool:
        """Whether a file that is held again has not been written since this change."""
        known = self._archive.known(change.path)
        if not (known and change.new and is_left_out(change.new)):
            return False
        return disk.left_out(change.new.kind, disk.unpacked_stamp(known.stamp)) == change.new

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
        inner = (inside(folder, name) for name in self._archive.in_folder(folder))
        if not any(map(self._outcome, inner)):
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
