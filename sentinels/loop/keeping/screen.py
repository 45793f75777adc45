"""Finds what must stay off the branch in a run's commits, and makes them anew without it."""

import functools
import re
from collections.abc import Sequence, Set
from pathlib import PurePath

from daemon.base.masking import keys_in
from sentinels.loop.checkout import joined
from sentinels.loop.keeping import rules, submodules, trees
from sentinels.loop.keeping.filters import Filters
from sentinels.loop.keeping.installed import Installed
from sentinels.loop.keeping.notes import Notes
from sentinels.loop.keeping.quarantine import Quarantine
from sentinels.loop.keeping.trees import Entry

_REPLACED_HEADERS = re.compile(rb"^(tree|parent|gpgsig\S*|mergetag) .*\n( .*\n)*", re.MULTILINE)


class Screen:
    """`began` and `last` are the run's first and latest tip. What those hold is let through."""

    def __init__(self, project: str, store: Quarantine, noted: Notes, began: str, last: str):
        self.store = store
        self.filters = Filters(project, store, noted, began)
        self.refused: dict[Entry, str] = {}  # with the reason
        self.unmerged: dict[str, set[str]] = {}  # commits taken out of merges, and for which paths
        self._noted = noted
        self._installed = Installed(store.root)
        self._accepted = list(dict.fromkeys((began, last)))
        self._remade: dict[str, str] = {}
        self._histories: dict[str, list[list[str]]] = {}

    @functools.cached_property
    def _trees(self) -> list[dict[str, Entry]]:
        return [trees.entries(self.store, commit) for commit in self._accepted]

    @functools.cached_property
    def _stored(self) -> set[str]:
        return {entry.blob for tree in self._trees for entry in tree.values()}

    @functools.cached_property
    def _folders(self) -> set[str]:
        paths = {path.rpartition("/")[0] for tree in self._trees for path in tree}
        return {str(folder) for path in paths for folder in PurePath(path, "file").parents}

    def is_installed(self, path: str) -> bool:
        """A project may track such a folder, and then it is work like any other."""
        folder = self._installed.around(path)
        return bool(folder) and folder not in self._folders

    def is_stored(self, blob: str) -> bool:
        return blob in self._stored

    def earlier(self, path: str) -> list[str]:
        """The blobs that the branch has had at this path."""
        return [tree[path].blob for tree in self._trees if path in tree and tree[path].is_file]

    def is_too_large(self, path: str, size: int) -> bool:
        """A file that the project has long had at such a size may stay so."""
        if size <= rules.LARGEST:
            return False
        before = max(trees.sizes(self.store, self.earlier(path)).values(), default=0)
        return size > 2 * before

    def is_new_secret(self, path: str) -> bool:
        return rules.is_secret(path) and not self.earlier(path)

    def inspect(self, tip: str) -> list[list[str]]:
        """Fill `refused`. Returns the new commits, oldest first, each followed by its parents."""
        if not tip or tip in self.store.known:
            return []
        if tip not in self._histories:
            walk = ("--topo-order", "--reverse", "--parents", "--stdin")
            listing = self.store.text("rev-list", *walk, stdin=self.store.beyond_known([tip]))
            self._histories[tip] = [line.split() for line in listing.splitlines()]
            self._refuse_in([commit for commit, *_ in self._histories[tip]])
        return self._histories[tip]

    def _refuse_in(self, commits: Sequence[str]) -> None:
        changed = {entry for _, entry in trees.changes(self.store, commits)}
        files = [entry for entry in changed if entry.is_file]
        sizes = trees.sizes(self.store, [entry.blob for entry in files])
        filtered = self.filters.among([entry.path for entry in files])
        found = trees.changes(self.store, commits, "--text", f"-G{rules.OPENING_MARKER}")
        marked = {entry.path for _, entry in found}
        with_keys = self._with_new_keys([b for b, size in sizes.items() if size <= rules.LARGEST])
        for entry in changed:
            if reason := self._fault(entry, sizes.get(entry.blob, 0), entry.path in filtered):
                self.refused[entry] = reason
            elif entry.path in marked and self._gains_markers(entry):
                self.refused[entry] = rules.MARKERS
            elif entry.blob in with_keys:
                self.refused[entry] = rules.PASTED

    def _fault(self, entry: Entry, size: int, is_filtered: bool) -> str:
        path, mode, blob = entry
        if mode != trees.DELETED and self.is_installed(path):
            return rules.INSTALLED
        if mode == submodules.MODE:
            if self.is_stored(blob) or submodules.owner_has(self._noted, path, blob):
                return ""
            return rules.SUBMODULE if path in self._noted.submodules else rules.NESTED
        if not entry.is_file or not size:
            return ""
        if self.is_new_secret(path):
            return rules.SECRET
        if self.is_too_large(path, size) and not self.is_stored(blob):
            return rules.LARGE
        if is_filtered and not self.is_stored(blob):
            return (
                "" if blob == self.filters.stored_form(path, self.earlier(path)) else rules.FILTERED
            )
        is_suspect = rules.is_suspect(path) and not self.earlier(path) and not self.is_stored(blob)
        return rules.SECRET if is_suspect and rules.holds_secret(self._content(blob)) else ""

    def _with_new_keys(self, blobs: Sequence[str]) -> set[str]:
        """Those that hold a key of the owner's which the project had not committed before."""
        return {
            blob
            for blob, content in trees.contents(self.store, blobs)
            if not all(map(self._was_committed, keys_in(content.decode(errors="replace"))))
        }

    def _was_committed(self, key: str) -> bool:
        longest_line = max(key.splitlines(), key=len)  # to git, each line is a pattern of its own
        search = ("grep", "--files-with-matches", "--fixed-strings", "-f", "-", self._accepted[0])
        return bool(self.store.data(*search, stdin=longest_line.encode(), accept=1))

    def _gains_markers(self, entry: Entry) -> bool:
        if not entry.is_file or self.is_stored(entry.blob):
            return False
        blobs = (entry.blob, *self.earlier(entry.path))
        now, *before = (rules.count_conflicts(self._content(blob)) for blob in blobs)
        return now > max(before, default=0)

    def _content(self, blob: str) -> bytes:
        return self.store.data("cat-file", "blob", blob)

    def for_branch(self, tip: str) -> str:
        """As `passed`, but a merge that has to leave a path out no longer counts as one.

        It would have only its first parent's version, and so revert the other's.
        """
        self.inspect(tip)
        at_tip = trees.entries(self.store, tip) if tip and self.refused else {}
        return self.passed(tip, {path for path, entry in at_tip.items() if entry in self.refused})

    def passed(self, tip: str, unresolved: Set[str] = frozenset()) -> str:
        """`tip`, or its like with nothing in its history that is refused."""
        if tip in self._remade:
            return self._remade[tip]
        history = self.inspect(tip)
        tainted = set()
        if self.refused:
            changes = trees.changes(self.store, [row[0] for row in history])
            tainted = {commit for commit, entry in changes if entry in self.refused}
        for commit, *parents in history:
            others = [self._remade.get(parent, parent) for parent in parents]
            if commit not in self._remade:
                is_sound = commit not in tainted and others == parents
                remade = commit if is_sound else self._remake(commit, others, unresolved)
                self._remade[commit] = remade
        return self._remade.get(tip, tip)

    def _remake(self, commit: str, parents: Sequence[str], unresolved: Set[str]) -> str:
        """With the same authors, times and message, so that it comes out the same every time."""
        store = self.store
        undone = {e.path for e in trees.entries(store, commit).values() if e in self.refused}
        tree = trees.restored(store, commit, undone, parents[0] if parents else "")
        if len(parents) > 1 and (paths := undone & unresolved):
            parents = [parents[0], *(p for p in parents[1:] if self._stays_merged(p, tree, paths))]
        head, _, message = store.data("cat-file", "commit", commit).partition(b"\n\n")
        links = joined([f"tree {tree}", *(f"parent {parent}" for parent in parents)], "\n")
        body = links + _REPLACED_HEADERS.sub(b"", head + b"\n") + b"\n" + message
        return store.text("hash-object", "-w", "-t", "commit", "--stdin", stdin=body)

    def _stays_merged(self, side: str, tree: str, paths: set[str]) -> bool:
        theirs, kept = trees.entries(self.store, side), trees.entries(self.store, tree)
        if lost := {path for path in paths & theirs.keys() if theirs[path] != kept.get(path)}:
            self.unmerged[side] = lost
        return not lost
