"""Carries out a plan. Each file is replaced in one step, and only if it is as the plan saw it.

All that it overwrites or removes is in the archive, so it can be killed at any point.
"""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator

from daemon.checkpoints.archive import disk
from daemon.checkpoints.archive.database import Archive
from daemon.checkpoints.archive.entries import Entry, Step, has_content, is_folder
from daemon.checkpoints.archive.plan import Plan
from daemon.checkpoints.archive.terms import Place


class _ChangedMeanwhile(Exception):
    pass


class Restorer:
    """A step that fails is moved among the plan's conflicts, and the others go on."""

    def __init__(self, place: Place, archive: Archive, plan: Plan) -> None:
        self._place = place
        self._archive = archive
        self._plan = plan

    def run(self) -> None:
        steps = self._plan.steps
        for path, (present, *_) in list(steps.items()):
            if present and has_content(present) and not self._archive.has_content(present.digest):
                self._attempt(self._keep, path)
        self._archive.intend(steps)
        if any(step.target for step in steps.values()):
            os.makedirs(self._place.checkout, exist_ok=True)
        # Sorted, a folder comes before what lies in it.
        for path in sorted(steps, reverse=True):
            if _is_in_the_way(steps[path]):
                self._attempt(self._remove, path)
        for path in sorted(steps):
            if steps[path].target:
                self._attempt(self._create, path)
        for path in sorted(steps, reverse=True):
            if is_folder(steps[path].target):
                self._attempt(self._set_mode, path)

    def _attempt(self, action: Callable[[int, str, str], None], path: str) -> None:
        around, _, name = path.rpartition("/")
        try:
            with disk.opened_folder(self._place.checkout, around) as folder, _writable(folder):
                action(folder, name, path)
        except _ChangedMeanwhile:
            self._plan.give_up(path, "It was changed while the undo ran")
        except OSError as error:
            self._plan.give_up(path, f"It cannot be written: {error.strerror}")

    def _keep(self, folder: int, name: str, path: str) -> None:
        """Of a file that is ignored, no scan has made a copy."""
        entry, content = disk.read(folder, name, self._place.max_file_size)
        if entry != self._plan.steps[path].present:
            raise _ChangedMeanwhile
        self._archive.keep(content)

    def _remove(self, folder: int, name: str, path: str) -> None:
        present = self._plan.steps[path].present
        if is_folder(present):
            os.rmdir(name, dir_fd=folder)
        else:
            self._expect(path, present)
            os.unlink(name, dir_fd=folder)

    def _create(self, folder: int, name: str, path: str) -> None:
        step = self._plan.steps[path]
        assert step.target is not None
        present = None if _is_in_the_way(step) else step.present
        if is_folder(step.target):
            if present is None:
                os.mkdir(name, step.target.mode | stat.S_IRWXU, dir_fd=folder)
            return
        try:
            self._write_draft(folder, step.target)
            self._expect(path, present)
            os.rename(disk.DRAFT, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(disk.DRAFT, dir_fd=folder)

    def _write_draft(self, folder: int, target: Entry) -> None:
        content = self._plan.merged.get(target.digest)
        if content is None:
            content = self._archive.content(target.digest)
        if target.kind == "link":
            os.symlink(content, disk.DRAFT, dir_fd=folder)
            return
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(disk.DRAFT, flags, 0o600, dir_fd=folder), "wb") as draft:
            draft.write(content)
            draft.flush()
            os.fchmod(draft.fileno(), target.mode)

    def _set_mode(self, folder: int, name: str, path: str) -> None:
        target = self._plan.steps[path].target
        assert target is not None
        if not stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
            raise _ChangedMeanwhile
        os.chmod(name, target.mode, dir_fd=folder)

    def _expect(self, path: str, present: Entry | None) -> None:
        seen = disk.look(self._place.checkout, path, self._place.max_file_size)
        if seen == present:
            return
        # A file whose mode keeps its owner from reading it is known by its stamp.
        known = self._archive.known(path) if seen and seen.kind == "unreadable" else None
        stamp = disk.stamp_at(os.path.join(self._place.checkout, path))
        if not known or disk.unpacked_stamp(known.stamp) != stamp:
            raise _ChangedMeanwhile


def _is_in_the_way(step: Step) -> bool:
    """A file or a link can take another's place in one step. Anything else has to be removed."""
    if step.present is None:
        return False
    return step.target is None or is_folder(step.present) != is_folder(step.target)


@contextlib.contextmanager
def _writable(folder: int) -> Iterator[None]:
    mode = stat.S_IMODE(os.fstat(folder).st_mode)
    if mode & stat.S_IWUSR:
        yield
        return
    os.fchmod(folder, mode | stat.S_IWUSR)
    try:
        yield
    finally:
        os.fchmod(folder, mode)
