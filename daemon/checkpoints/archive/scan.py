"""Brings an archive up to date: reads what a survey has found, and records what has changed."""

import contextlib
import errno
import os
import shutil
from collections import Counter, defaultdict

from daemon.base.errors import Refusal
from daemon.checkpoints.archive import disk
from daemon.checkpoints.archive.database import Archive, Known, size_of_all
from daemon.checkpoints.archive.entries import (
    MOVED,
    Change,
    Entry,
    Step,
    folders_above,
    has_content,
    how,
    is_folder,
    is_left_out,
    parent_of,
)
from daemon.checkpoints.archive.survey import Sighting, Survey, Surveyor
from daemon.checkpoints.archive.terms import Place, Scanned

SHARE_OF_ROOM = 4  # the present files of one checkout take at most a quarter of `max_size`


class Scan:
    """One scan, at `moment`. The one before it was at `since`."""

    def __init__(self, place: Place, archive: Archive, *, moment: int, since: int) -> None:
        self._place = place
        self._archive = archive
        self._totals = archive.totals
        self._since = max(since, archive.totals.newest)
        self._moment = max(moment, self._since + 1)
        self._intentions: dict[str, Step] = {}
        self._sizes: dict[str, int] = {}
        self._counts: Counter[str] = Counter()
        self._stored = 0

    def run(self) -> Scanned:
        self._intentions = self._archive.take_intentions()
        self._remove_drafts()
        survey = Surveyor(self._place, self._archive).survey()
        self._read(survey)
        if survey.folders or survey.seen or survey.gone or self._intentions:
            self._record(survey)
        kinds = {sighting.entry.kind for sighting in survey.seen.values() if sighting.entry}
        return Scanned(
            moment=self._moment,
            oldest=self._totals.oldest,
            files=self._totals.files,
            left_out=self._totals.left_out,
            changed=bool(self._counts),
            added=self._counts["added"],
            modified=self._counts["modified"],
            deleted=self._counts["deleted"],
            crowded=not kinds.isdisjoint(("no-room", "too-many")),
            stored=self._stored,
        )

    def _remove_drafts(self) -> None:
        """An undo that was killed may have left one."""
        for folder in set(map(parent_of, self._intentions)):
            with (
                contextlib.suppress(OSError),
                disk.opened_folder(self._place.checkout, folder) as opened,
            ):
                os.unlink(disk.DRAFT, dir_fd=opened)

    # Reading

    def _read(self, survey: Survey) -> None:
        """Give every sighting its entry."""
        by_folder: dict[str, list[str]] = defaultdict(list)
        for path in self._within_room(survey):
            by_folder[parent_of(path)].append(path)
        for folder, paths in by_folder.items():
            with contextlib.ExitStack() as stack:
                try:
                    opened = stack.enter_context(disk.opened_folder(self._place.checkout, folder))
                except OSError as error:
                    for path in paths:
                        self._not_read(survey, path, error)
                else:
                    for path in paths:
                        self._read_one(survey, opened, path)

    def _within_room(self, survey: Survey) -> list[str]:
        """The paths to read. Where not all of them fit, the largest are left out."""
        unread = {path: seen for path, seen in survey.seen.items() if seen.entry is None}
        if not unread:
            return []
        freed = sum(seen.before.size for seen in unread.values() if seen.before)
        freed += sum(known.size for known in survey.gone.values())
        for path, known in survey.gone.items():
            if is_folder(known.entry):
                freed += sum(inner.size for inner in self._archive.below(path).values())
        room = self._place.max_size // SHARE_OF_ROOM - self._totals.size + freed
        chosen = []
        wanted = 0
        # What is held already comes first, so that a newcomer never pushes it out.
        for path, seen in sorted(unread.items(), key=lambda item: _claim_to_room(item[1])):
            if wanted + seen.stamp.size > room:
                seen.entry = disk.left_out("no-room", seen.stamp)
            else:
                wanted += seen.stamp.size
                chosen.append(path)
        self._check_room(wanted)
        return chosen

    def _check_room(self, wanted: int) -> None:
        self._stored = size_of_all(os.path.dirname(self._place.folder))
        if self._stored + wanted > self._place.max_size and not self._place.may_overfill:
            raise Refusal("the checkpoints have reached `max_size` in [checkpoints]")
        if wanted > shutil.disk_usage(self._place.folder).free // 2:
            raise Refusal(f"the disk that {self._place.folder} is on is nearly full")

    def _read_one(self, survey: Survey, folder: int, path: str) -> None:
        try:
            entry, content = disk.read(folder, os.path.basename(path), self._place.max_file_size)
        except OSError as error:
            self._not_read(survey, path, error)
            return
        if is_folder(entry):  # it has become one since it was listed, and was not looked into
            entry = Entry("unreadable", entry.mode)
            survey.look_again(parent_of(path))
        if has_content(entry):
            self._archive.keep(content)
            self._sizes[path] = len(content)
        survey.seen[path].entry = entry

    def _not_read(self, survey: Survey, path: str, error: OSError) -> None:
        sighting = survey.seen[path]
        before = sighting.before
        if error.errno in (errno.ENOENT, errno.ENOTDIR):
            del survey.seen[path]
            if before:
                survey.gone[path] = before
            survey.look_again(parent_of(path))
        elif error.errno not in (errno.EACCES, errno.EPERM, errno.ELOOP):
            raise error
        elif before and before.entry.kind == "file" and _has_same_content(before, sighting):
            sighting.entry = before.entry._replace(mode=sighting.stamp.mode & 0o7777)
        else:
            sighting.entry = disk.left_out("unreadable", sighting.stamp)

    # Recording

    def _record(self, survey: Survey) -> None:
        for path, (signature, rules) in survey.folders.items():
            self._archive.put_folder(path, signature, rules)
        uncovered = self._uncovered(survey)
        hidden = {seen.stamp.identity for seen in survey.seen.values() if is_left_out(seen.entry)}
        for path, known in survey.gone.items():
            # As after `mv .env aside` and `mv aside .env`. An undo must not make `aside` again.
            is_hidden = disk.unpacked_stamp(known.stamp).identity in hidden
            went_back = is_hidden and self._archive.came_by_a_move(path)
            self._replace(path, known, None, assumed_new=MOVED if went_back else None)
        for path, seen in survey.seen.items():
            assert seen.entry is not None
            size = self._sizes.get(path, seen.before.size if seen.before else 0)
            known = Known(seen.entry, size if has_content(seen.entry) else 0, seen.trusted)
            around = (path, *folders_above(path)) if uncovered and not seen.before else ()
            assumed = next((uncovered[outer] for outer in around if outer in uncovered), None)
            self._replace(
                path, seen.before, known, assumed_old=assumed, written=seen.stamp.ctime // 1000
            )
        for path, step in list(self._intentions.items()):  # these lie in what is left out
            if self._look(path) == step.target:
                self._note(path, step.present, step.target)
        self._totals.oldest = self._totals.oldest or self._moment
        self._totals.newest = self._moment
        self._archive.save_totals()

    def _uncovered(self, survey: Survey) -> dict[str, Entry]:
        """The paths that were left out until now, under this name or another.

        They and what lies in them are not new, and an undo must never take them away.
        """
        left = list(survey.gone.values())
        for path, known in survey.gone.items():
            if is_folder(known.entry):
                left += self._archive.below(path, only_left_out=True).values()
        moved = {
            disk.unpacked_stamp(known.stamp).identity for known in left if is_left_out(known.entry)
        }
        found = {}
        for path, seen in survey.seen.items():
            if is_left_out(seen.entry):
                continue
            if seen.before and is_left_out(seen.before.entry):
                found[path] = Entry(seen.before.entry.kind)
            elif not seen.before and seen.stamp.identity in moved:
                found[path] = MOVED
        return found

    def _replace(
        self,
        path: str,
        before: Known | None,
        now: Known | None,
        *,
        assumed_old: Entry | None = None,
        assumed_new: Entry | None = None,
        written: int = 0,
    ) -> None:
        old = before.entry if before else assumed_old
        new = now.entry if now else assumed_new
        if is_folder(old) and not is_folder(new):
            # What lies in a folder that is left out from now on is not known to be gone.
            rest = Entry(new.kind) if new and is_left_out(new) and not new.digest else None
            for inner, known in self._archive.below(path).items():
                self._count(known, -1)
                self._note(inner, known.entry, rest)
            self._archive.forget_below(path)
        self._count(before, -1)
        self._count(now, 1)
        self._archive.put(path, now)
        self._note(path, old, new, written)

    def _count(self, known: Known | None, sign: int) -> None:
        if known:
            self._totals.files += sign * has_content(known.entry)
            self._totals.size += sign * known.size
            self._totals.left_out += sign * (is_left_out(known.entry) and known.entry.kind != "git")

    def _note(self, path: str, old: Entry | None, new: Entry | None, written: int = 0) -> None:
        if old == new or not self._totals.oldest:
            return
        change = Change(path, self._since, self._moment, old, new, written)
        step = self._intentions.pop(path, None)
        if step and step.target == (self._look(path) if is_left_out(new) else new):
            # The undo knew both sides, even if it has made git ignore the path, or stop doing so.
            old, new, reverts, back_to = step
            change = change._replace(old=old, new=new, reverts=reverts, back_to=back_to)
        self._archive.record(change)
        was, is_now = has_content(old), has_content(new)
        is_known = (was or is_now) and not (is_left_out(old) or is_left_out(new))
        self._counts[how(was=was, is_now=is_now) if is_known else "other"] += 1

    def _look(self, path: str) -> Entry | None:
        return disk.look(self._place.checkout, path, self._place.max_file_size)


def _claim_to_room(sighting: Sighting) -> tuple[bool, int]:
    is_new = sighting.before is None or not has_content(sighting.before.entry)
    return is_new, sighting.stamp.size


def _has_same_content(before: Known, sighting: Sighting) -> bool:
    """For a file that can no longer be read: whether only its mode has changed."""
    return disk.unpacked_stamp(before.stamp).identity == sighting.stamp.identity
