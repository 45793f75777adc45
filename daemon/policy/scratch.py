"""Tells a conversation's own files in the temporary folder from everybody else's."""

import os

from daemon.base.calls import within
from daemon.policy import work
from daemon.policy.concerns import Concerns
from daemon.policy.overwriting import stamp_of
from daemon.policy.scope import Scope


class Scratch:
    """In its methods `path` is absolute, with the links in its folders resolved."""

    def __init__(self, scope: Scope, concerns: Concerns) -> None:
        self._scope = scope
        self._changes = concerns.changes
        self._work = concerns.work

    def is_temporary(self, path: str, named: str) -> bool:
        """Whether it lies in a temporary folder, and no link leads there from what was `named`."""
        scope = self._scope
        inner = self._below_temporary(path)
        if scope.remote or not inner or inner != self._below_temporary(named):
            return False
        # Even a git command that only reads runs the programs that a repository's settings name.
        if ".git" in inner.lower().split("/"):
            return False
        kept = filter(None, (scope.project, scope.home, scope.desk_home))
        return not any(within(path, folder) or within(folder, path) for folder in kept)

    def owns(self, path: str) -> bool:
        """Whether an earlier call made it, or a command of this line."""
        if self._scope.is_cells_temporary(path):
            return True
        if not self.is_temporary(path, path):
            return False
        self._work.spend(len(self._scope.scratch) // 2 + len(self._changes.scratch) // 2)
        if any(within(path, top) for top in self._changes.scratch):
            return True
        return any(within(path, top) and self._is_users(top) for top in self._scope.scratch)

    def holds_anothers_work(self, path: str) -> bool:
        """Whether a file there that one of its tools made has been changed by someone else."""
        self._work.spend(len(self._scope.made) // 2)
        inside = [(file, stamp) for file, stamp in self._scope.made if within(file, path)]
        self._work.spend(work.WORD * len(inside))
        return any(stamp_of(file) not in ("", stamp) for file, stamp in inside)

    def claim(self, path: str) -> bool:
        """Note a temporary path that is about to be made. False if it exists, or is not free."""
        top = ""
        while not os.path.lexists(path):
            self._work.spend(work.WORD)
            top, path = path, os.path.dirname(path)
        if not top or self._is_in_a_checkout(path):
            return False
        self._changes.scratch[top] = None
        return True

    def _below_temporary(self, path: str) -> str:
        folder = next((each for each in self._scope.temporary if within(path, each)), None)
        return path[len(folder) + 1 :] if folder else ""

    def _is_users(self, top: str) -> bool:
        """Once a scratch file is gone, another user may take its name."""
        self._work.spend(work.WORD)
        try:
            return os.lstat(top).st_uid == os.getuid()
        except OSError:
            return False

    def _is_in_a_checkout(self, folder: str) -> bool:
        """A new file in another project is no scratch file, wherever that project lies."""
        while self._below_temporary(folder):
            self._work.spend(work.WORD)
            if os.path.lexists(f"{folder}/.git"):
                return True
            folder = os.path.dirname(folder)
        return False
