"""Makes a tree of a worktree's files.

Not by `git add`, which runs `git status` in each nested repository, under that one's own settings.
"""

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Sequence

from daemon.base.errors import Refusal
from daemon.execution.git import git_done
from sentinels.loop.checkout import PATIENCE, joined, names
from sentinels.loop.keeping import byproducts, disk, rules, submodules, trees
from sentinels.loop.keeping.notes import Notes
from sentinels.loop.keeping.screen import Screen
from sentinels.loop.keeping.trees import Entry
from sentinels.loop.keeping.views import Standing


class Files:
    """It works on a copy of the index. `not_agents` is `Baseline.untracked`."""

    def __init__(self, screen: Screen, noted: Notes, not_agents: Sequence[str]) -> None:
        self.left_out: dict[str, str] = {}  # the reasons, by path
        self._screen = screen
        self._store = screen.store
        self._root = screen.store.root
        self._noted = noted
        self._not_agents = tuple(f"{path.rstrip('/')}/" for path in not_agents)
        self._index = screen.store.folder / "index"
        made = (path for path, (script, _) in noted.byproducts.items() if script == "setup")
        self._installed = set(map(rules.cache_around, made)) - {""}

    def tree(self, standing: Standing, *, has_commits: bool) -> str:
        """The files on top of the run's HEAD. `has_commits`: the branch moves in any case."""
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(self._store.git_dir / "index", self._index)
        self._git("read-tree", *(("--reset", standing.head) if standing.head else ("--empty",)))
        elsewhere = not_checked_out(self._root, standing)
        if standing.head and standing.merging:
            self._take_from_merge(standing, elsewhere)
        listed = [line.split(" ", 3) for line in names(self._git("ls-files", "-z", "-v", "-s"))]
        modes = {rest.partition("\t")[2]: mode for _, mode, _, rest in listed}
        unwatched = {rest.partition("\t")[2] for tag, _, _, rest in listed if tag != "H"}
        for option in ("--no-skip-worktree", "--no-assume-unchanged"):
            self._update([option], sorted(unwatched - elsewhere))

        changed = self._changed()
        # What the agent has committed in clear can still go through its filter.
        in_clear = (one.path for one, why in self._screen.refused.items() if why == rules.FILTERED)
        changed |= modes.keys() & in_clear
        changed |= {path for path in standing.index.keys() - modes if self._may_be_added(path)}
        untracked = self._no_longer_tracked(modes.keys() - standing.index.keys())
        changed -= elsewhere | untracked
        authors = {path: byproducts.author(self._root, self._noted, path) for path in changed}
        wanted = [path for path in sorted(changed) if self._is_work(path, authors[path], modes)]
        if wanted or has_commits:
            # The work may rest on what the setup did to tracked files, such as a lock file.
            wanted += [path for path in changed if authors[path] == "setup" and path in modes]
        self._update(["--force-remove"], sorted(untracked))
        self._stage(wanted, modes)
        self._name_changes_in_submodules()
        return self._git("write-tree", "--missing-ok").decode().strip()

    def _take_from_merge(self, standing: Standing, elsewhere: set[str]) -> None:
        """What no file shows: submodules' commits, and the paths that a sparse checkout lacks."""
        if merge := trees.merged(self._store, standing.head, standing.merging):
            tree, *conflicting = merge
            ours = trees.entries(self._store, standing.head)
            lines = [
                entry.line
                for path, entry in trees.entries(self._store, tree).items()
                if path in elsewhere or entry.mode == submodules.MODE
                if entry != ours.get(path) and path not in conflicting
            ]
            self._git("update-index", "-z", "--replace", "--index-info", stdin=joined(lines))

    def _changed(self) -> set[str]:
        """Git passes over a folder that it may not read, with only a warning."""
        env = {**self._store.env, "GIT_INDEX_FILE": str(self._index)}
        options = ("-z", "--modified", "--others", "--exclude-standard")
        done = git_done(self._root, "ls-files", *options, env=env, timeout=PATIENCE)
        closed = re.findall(r"could not open directory '(.*)/'", os.fsdecode(done.stderr))
        self.left_out |= dict.fromkeys(closed, rules.UNREADABLE)
        return set(names(done.stdout))

    def _may_be_added(self, path: str) -> bool:
        """Whether a path that only the run's word names is in the worktree."""
        is_plain = not {"", ".", "..", ".git"} & set(path.split("/"))
        return is_plain and disk.mark(self._root, path) != disk.ABSENT

    def _no_longer_tracked(self, dropped: set[str]) -> set[str]:
        """After `git rm --cached`, only an ignored file stays out."""
        options = ("-z", "--cached", "--ignored", "--exclude-standard")
        return dropped & set(names(self._git("ls-files", *options))) if dropped else set()

    def _is_work(self, path: str, author: str | None, tracked: dict[str, str]) -> bool:
        cache = rules.cache_around(path)
        if path not in tracked and (cache in self._installed or self._screen.is_installed(path)):
            return False
        if path.endswith("/"):
            self.left_out[path.rstrip("/")] = rules.NESTED
        elif author == "check":
            self._leave_unless_cached(path, rules.BY_CHECK)
        elif f"{path}/".startswith(self._not_agents):
            self._leave_unless_cached(path, rules.BY_SETUP)
        else:
            return author is None
        return False

    def _leave_unless_cached(self, path: str, reason: str) -> None:
        if not rules.cache_around(path):
            self.left_out[path] = reason

    def _stage(self, paths: Sequence[str], modes: dict[str, str]) -> None:
        filtered = self._screen.filters.among(paths)
        gone, plain = [], []
        for path in paths:
            try:
                found = disk.look(self._root, path)
            except OSError:
                self.left_out[path] = rules.UNREADABLE
                continue
            kind = stat.S_IFMT(found.st_mode) if found else 0
            if kind == stat.S_IFDIR and modes.get(path, submodules.MODE) == submodules.MODE:
                if path not in self._noted.submodules and path not in modes:
                    self.left_out[path] = rules.NESTED
            elif not found or kind not in (stat.S_IFREG, stat.S_IFLNK):
                gone.append(path)
            elif kind == stat.S_IFREG and path in filtered and found.st_size:
                self._stage_filtered(path, found)
            elif self._screen.is_too_large(path, found.st_size):
                self.left_out[path] = rules.LARGE
            else:
                plain.append(path)
        self._update(["--force-remove"], gone)
        self._add(plain)

    def _stage_filtered(self, path: str, found: os.stat_result) -> None:
        screen = self._screen
        blob = ""
        with contextlib.suppress(Refusal):
            blob = self._store.text("hash-object", "--no-filters", "--", path)
        if not screen.is_stored(blob):  # as after a move
            blob = screen.filters.stored_form(path, screen.earlier(path))
        if blob:
            entry = Entry(path, "100755" if found.st_mode & stat.S_IXUSR else "100644", blob)
            self._git("update-index", "-z", "--replace", "--index-info", stdin=joined([entry.line]))
        else:
            self.left_out[path] = rules.FILTERED

    def _add(self, paths: Sequence[str]) -> None:
        """Git gives up at the first file that it cannot take, and passes over some names."""
        try:
            self._update(["--add", "--replace"], paths)
        except Refusal:
            if len(paths) == 1:
                self.left_out[paths[0]] = rules.UNREADABLE
                return
            self._add(paths[: len(paths) // 2])
            self._add(paths[len(paths) // 2 :])
            return
        if odd := {path for path in paths if "git" in path.lower()}:
            passed_over = odd.difference(names(self._git("ls-files", "-z")))
            self.left_out |= dict.fromkeys(passed_over, rules.UNREADABLE)

    def _name_changes_in_submodules(self) -> None:
        if not self._noted.submodules:
            return
        folders = tuple(f"{path}/" for path in self._noted.submodules)
        earlier = (path for path in self._noted.byproducts if path.startswith(folders))
        for path in {*submodules.files(self._root, self._noted), *earlier}:
            author = byproducts.author(self._root, self._noted, path)
            if author != "setup":
                self._leave_unless_cached(path, rules.BY_CHECK if author else rules.SUBMODULE)

    def _update(self, options: Sequence[str], paths: Sequence[str]) -> None:
        if paths:
            self._git("update-index", *options, "-z", "--stdin", stdin=joined(paths))

    def _git(self, *words: str, stdin: bytes = b"") -> bytes:
        return self._store.data(*words, stdin=stdin, env={"GIT_INDEX_FILE": str(self._index)})


def not_checked_out(root: str, standing: Standing) -> set[str]:
    """The paths that a sparse checkout lacks. They are not deleted."""
    skipped = (path for path, is_skipped in standing.index.items() if is_skipped)
    return {path for path in skipped if not os.path.lexists(os.path.join(root, path))}
