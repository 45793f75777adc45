"""Walks through a folder as a search tool would, skipping what that tool skips."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property

from daemon.base.calls import Search
from daemon.config import spelling
from daemon.policy import known, work
from daemon.policy.disk import Disk, Entry, is_folder
from daemon.policy.globs import Globs
from daemon.policy.work import Work

LARGEST_IGNORE_FILE = 64 * 1024
LARGEST_INDEX = 32 * 1024 * 1024

# Each folder that has ignore patterns, with them; the innermost last.
_Ignores = tuple[tuple[str, Globs], ...]


class TooWide(Exception):
    """The budget of work does not last to the end of the walk."""


class SearchWalk:
    """The files below a root that one search reads, given its filters and the ignore files."""

    def __init__(self, search: Search, root: str, cwd: str, disk: Disk, budget: Work) -> None:
        self._search = search
        self._root = root
        self._cwd = cwd
        self._disk = disk
        self._work = budget
        globs = [each for glob in search.globs for each in self._spelled_out(glob)]
        self._filters = Globs(globs, disk, budget)
        self._only_named = any(not glob.startswith("!") for glob in globs)
        self._skipped = Globs(search.skipped_folders, disk, budget)
        self._endings = known.endings(search.types)

    def _spelled_out(self, glob: str) -> list[str]:
        self._work.spend(work.WORD + len(glob) * (1 + min(glob.count(","), 64)))
        try:
            return spelling.alternatives(glob)
        except ValueError:  # too many: assume that the search reads more, never less
            return [] if glob.startswith("!") else ["*"]

    def takes(self, path: str) -> bool:
        """Whether a file here would be read, as far as that can be said without the disk."""
        return self._is_read(path, ())

    def is_known_to_be_tracked(self, path: str) -> bool:
        """Another tracked path may end as this one does, so the length in the index must fit."""
        name = os.fsencode(_below(path, self._repository))
        self._work.spend(len(self._index or b"") // 1000)
        return len(name).to_bytes(2) + name + b"\0" in (self._index or b"")

    def files(
        self, enter: Callable[[Entry], bool], matters: Callable[[Entry], bool]
    ) -> Iterator[Entry]:
        """The files that matter and are read, in the folders that are worth entering."""
        pending = [(self._root, self._inherited_ignores())]
        seen = {self._root}
        while pending:
            if self._work.running_low:
                raise TooWide
            folder, ignores = pending.pop()
            entries = self._disk.entries(folder)
            self._work.spend(work.SCREENING * len(entries))
            if self._repository:
                ignores = self._with_ignores_of(folder, ignores, {entry.name for entry in entries})
            for entry in entries:
                linked = entry.is_symlink()
                if linked and not self._search.follows_links:
                    continue
                if not is_folder(entry, follow=True):
                    if (linked or matters(entry)) and self._is_read(entry.path, ignores):
                        yield entry
                elif enter(entry) and self._is_entered(entry.path, ignores):
                    self._work.spend(work.PATH if linked else 0)
                    real = os.path.realpath(entry.path) if linked else entry.path
                    if real not in seen:
                        seen.add(real)
                        pending.append((real, ignores))

    def _is_read(self, path: str, ignores: _Ignores) -> bool:
        self._work.spend(work.WORD)
        named = self._named(path, folder=False)
        if named is False or (named is None and self._only_named):
            return False
        if self._search.skips == "untracked" and self._index is not None:
            return self._is_tracked(path, folder=False)
        if named and self._search.globs_win:
            return True
        if self._endings and not path.endswith(self._endings):
            return False
        return not self._is_passed_over(path, ignores, folder=False)

    def _is_entered(self, path: str, ignores: _Ignores) -> bool:
        self._work.spend(work.WORD)
        if self._skipped.verdict(_below(path, self._cwd), folder=True):
            return False
        if self._search.globs_win and self._named(path, folder=True):
            return True
        if not self._is_passed_over(path, ignores, folder=True):
            return True
        return self._search.skips == "untracked" and self._is_tracked(path, folder=True)

    def _named(self, path: str, *, folder: bool) -> bool | None:
        """What the search's own globs say of the path, if anything.

        Tools differ in where a pattern with a slash starts, so either start will do.
        """
        if not self._search.globs:
            return None
        named = self._filters.verdict(_below(path, self._cwd), folder=folder)
        if named is None and self._root != self._cwd:
            return self._filters.verdict(_below(path, self._root), folder=folder) or None
        return named

    def _is_passed_over(self, path: str, ignores: _Ignores, *, folder: bool) -> bool:
        """Whether it is ignored, or hidden from a search that leaves hidden names out."""
        for base, globs in reversed(ignores):
            if (ignored := globs.verdict(_below(path, base), folder=folder)) is not None:
                return ignored
        hidden_too = self._search.hidden or (self._search.types and not folder)
        return not hidden_too and os.path.basename(path).startswith(".")

    def _is_tracked(self, path: str, *, folder: bool) -> bool:
        if self._index is None:
            return True
        self._work.spend(len(self._index) // 1000)
        # In the index, a zero byte follows each file's path.
        ending = b"/" if folder else b"\0"
        return os.fsencode(_below(path, self._repository)) + ending in self._index

    @cached_property
    def _repository(self) -> str:
        """The one around the root, whose ignore files count. Empty if the tool heeds none."""
        folder = self._root
        while self._search.skips != "nothing" and folder != "/":
            self._work.spend(work.WORD)
            if os.path.lexists(f"{folder}/.git"):
                return folder
            folder = os.path.dirname(folder)
        return ""

    @cached_property
    def _index(self) -> bytes | None:
        """Git's list of tracked files, if each path stands in it whole. Git itself is not run."""
        if not self._repository:
            return None
        store = f"{self._repository}/.git"
        if pointer := self._disk.content(store, 4096):  # in a worktree, .git is a file
            named = os.fsdecode(pointer).removeprefix("gitdir:").strip()
            store = os.path.join(self._repository, named)
        if any(entry.name.startswith("sharedindex.") for entry in self._disk.entries(store)):
            return None
        index = self._disk.content(f"{store}/index", LARGEST_INDEX)
        # Version 4 shortens each path by what it shares with the one before.
        return index if index and index[:8] in (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3") else None

    def _inherited_ignores(self) -> _Ignores:
        """The ignore patterns that come from the folders above the root."""
        if not (folder := self._repository):
            return ()
        excluded = self._patterns_in(f"{folder}/.git/info/exclude")
        ignores: _Ignores = ((folder, Globs(excluded, self._disk, self._work)),) if excluded else ()
        for name in _below(self._root, folder).split("/") if self._root != folder else ():
            ignores = self._with_ignores_of(
                folder, ignores, {e.name for e in self._disk.entries(folder)}
            )
            folder = f"{folder}/{name}"
        return ignores

    def _with_ignores_of(self, folder: str, ignores: _Ignores, names: set[str]) -> _Ignores:
        """Add the patterns of a folder, which holds these names, to those from above."""
        if ".git" in names and folder != self._repository:
            ignores = ()  # a repository within the repository
        lines = self._patterns_in(f"{folder}/.gitignore") if ".gitignore" in names else []
        # Only some tools read these, so they count where they bring a file back in.
        for name in sorted(names & {".ignore", ".rgignore"}):
            lines += [
                line for line in self._patterns_in(f"{folder}/{name}") if line.startswith("!")
            ]
        return (*ignores, (folder, Globs(lines, self._disk, self._work))) if lines else ignores

    def _patterns_in(self, path: str) -> list[str]:
        content = os.fsdecode(self._disk.content(path, LARGEST_IGNORE_FILE) or b"")
        self._work.spend(len(content) // 20)
        return [line.rstrip() for line in content.split("\n") if line.strip() and line[0] != "#"]


def _below(path: str, folder: str) -> str:
    return path.removeprefix(folder.rstrip("/") + "/")
