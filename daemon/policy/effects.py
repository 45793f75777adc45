"""Looks at the disk to see what writing, moving or deleting a path would do, and lists it."""

import os
import stat
from dataclasses import replace

from daemon.base.calls import plain_path, within
from daemon.policy import work
from daemon.policy.changes import Arrival, Change, Manner
from daemon.policy.concerns import Concerns
from daemon.policy.scope import Scope
from daemon.policy.scratch import Scratch


class Effects:
    """Adds to the call's `Changes`. It raises no concern."""

    def __init__(self, scope: Scope, concerns: Concerns) -> None:
        self._scope = scope
        self._changes = concerns.changes
        self._work = concerns.work
        self.scratch = Scratch(scope, concerns)

    def record(self, manner: Manner, text: str, cwd: str, real: str) -> None:
        """`text` is the path as the command names it, and `real` is where that leads."""
        self._work.spend(work.FOLDER)
        named = plain_path(cwd, text)
        path = real
        if manner in ("replaces", "removes") and named != real:
            path = self._entry(text, cwd, real)
        change = Change(path=path, shown=self._scope.relative(path) or text, manner=manner)
        if self._scope.remote:
            self.add(replace(change, loses=change.destroys, unclear=True))
        elif self._holds_a_stand_in(named):
            self.record_unknown(manner, text)
        else:
            change = self._as_on_disk(change)
            # Some programs read through a link before they replace it.
            if path != real and manner == "replaces" and not within(real, self._scope.project):
                change = replace(change, unclear=True)
            if not change.unclear and self.scratch.is_temporary(path, named):
                change = replace(change, in_scratch=self._is_scratch(change))
            self.add(change)

    def record_unknown(self, manner: Manner, shown: str) -> None:
        """Only the run will tell which path it is."""
        change = Change(path="", shown=shown, manner=manner, unclear=True)
        self.add(replace(change, loses=change.destroys))
        self._changes.more = True

    def record_pattern(self, manner: Manner, pattern: str, shown: str) -> None:
        change = Change(path=pattern, shown=shown, manner=manner, pattern=True)
        if self._scope.in_cell:
            self.add(replace(change, loses=change.destroys, unclear=True))
        elif self._scope.remote or self._holds_a_stand_in(pattern):
            self.record_unknown(manner, shown)
        else:
            self.add(change)

    def record_folder(self, folder: str, *, unclear: bool) -> None:
        """Files whose names are not known land in this folder, and may replace any that it has."""
        self._work.spend(work.FOLDER)
        change = Change(path=folder, shown=self._scope.relative(folder) or ".", manner="overwrites")
        is_temporary = self.scratch.is_temporary(folder, folder)
        self.add(
            replace(
                change,
                loses=self._scope.remote or os.path.lexists(folder),
                unclear=unclear or self._scope.remote,
                in_scratch=is_temporary and not unclear and self._is_scratch(change),
            )
        )

    def record_discarded(self, text: str, cwd: str, *, tracked: bool | None) -> None:
        """Git resets the tracked files there, or deletes the others. None: it may reach any."""
        path = self.entry(text, cwd)
        is_unclear = self._scope.remote or self._holds_a_stand_in(path)
        change = Change(
            path=path,
            shown=text,
            manner="removes",
            loses=True,
            unclear=is_unclear or path != plain_path(os.path.realpath(cwd), text),
            spares_ignored=tracked is not None,
            only_tracked=tracked,
        )
        self.add(change)
        # What comes back in place of a folder, or of nothing, may be a link.
        self._changes.unpacked |= tracked is not False and (
            self._scope.remote or not os.path.isfile(path)
        )

    def record_arrival(self, path: str, source: str = "", moved: Change | None = None) -> None:
        changes = self._changes
        changes.arrivals.append(
            Arrival(
                path=path,
                command=changes.command,
                position=len(changes.items),
                source=source,
                moved=moved,
            )
        )

    def add(self, change: Change) -> None:
        removes = change.manner == "removes" and not change.only_tracked
        if removes and self._changes.unpacked and within(change.path, self._scope.project):
            change = replace(change, unclear=True)
        self._changes.items.append(replace(change, command=self._changes.command))

    def entry(self, text: str, cwd: str) -> str:
        """The path with the links in its folders resolved. `link/` is where the link leads."""
        self._work.spend(work.PATH)
        if self._scope.remote:
            return plain_path(cwd, text)
        folder, name = os.path.split(os.path.join(cwd, text))
        return plain_path(os.path.realpath(folder), name)

    def _entry(self, text: str, cwd: str, real: str) -> str:
        return real if os.path.basename(text) in ("", ".", "..") else self.entry(text, cwd)

    def _holds_a_stand_in(self, path: str) -> bool:
        return self._changes.has_stand_ins and "0" in self._scope.relative(path)

    def _as_on_disk(self, change: Change) -> Change:
        try:
            found = os.lstat(change.path)
        except (FileNotFoundError, NotADirectoryError):
            return change
        except OSError:
            return replace(change, loses=change.destroys, unclear=True)
        if change.manner == "removes":
            return replace(change, loses=True)
        if stat.S_ISDIR(found.st_mode):  # no command writes over a folder that holds anything
            return replace(change, is_idle=change.manner != "replaces")
        is_file = stat.S_ISREG(found.st_mode)
        # Through a hard link, a write reaches a file that may lie anywhere.
        is_shared = is_file and found.st_nlink > 1 and change.manner != "replaces"
        is_empty = is_file and not found.st_size
        return replace(change, loses=change.destroys and not is_empty, unclear=is_shared)

    def _is_scratch(self, change: Change) -> bool:
        if self.scratch.owns(change.path):
            return change.is_idle or not self.scratch.holds_anothers_work(change.path)
        if change.manner == "makes-folders" and change.is_idle:
            return True
        return change.manner != "removes" and self.scratch.claim(change.path)
