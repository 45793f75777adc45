"""Finds what must stay off the branch in a run's commits, and makes them anew without it."""

import functools
import re
from collections.abc import Iterator, Sequence

from sentinels.loop.checkout import joined, names
from sentinels.loop.keeping import rules, submodules, trees
from sentinels.loop.keeping.filters import Filters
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
        self._noted = noted
        self._accepted = list(dict.fromkeys((began, last)))
        self._remade: dict[str, str] = {}

    @functools.cached_property
    def _trees(self) -> list[dict[str, Entry]]:
        return [trees.entries(self.store, commit) for commit in self._accepted]

    @functools.cached_property
    def _stored(self) -> set[str]:
        return {entry.blob for tree in self._trees for entry in tree.values()}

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
        walk = ("--topo-order", "--reverse", "--parents", "--stdin")
        listing = self.store.text("rev-list", *walk, stdin=self.store.beyond_known([tip]))
        history = [line.split() for line in listing.splitlines()]
        changed = {entry for _, entry in trees.changes(self.store, [row[0] for row in history])}
        files = [entry for entry in changed if entry.is_file]
        sizes = trees.sizes(self.store, [entry.blob for entry in files])
        filtered = self.filters.among([entry.path for entry in files])
        for entry in changed:
            if reason := self._fault(entry, sizes.get(entry.blob, 0), entry.path in filtered):
                self.refused[entry] = reason
        return history

    def _fault(self, entry: Entry, size: int, is_filtered: bool) -> str:
        path, mode, blob = entry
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

    def refuse_markers(self, tip: str) -> None:
        """Only at the tip: a conflict that a later commit resolves does no harm."""
        search = ("-r", "-z", "--name-only", "--no-renames", "-G^<{7} ", self._accepted[-1], tip)
        paths = names(self.store.data("diff-tree", *search))
        tree = trees.entries(self.store, tip) if paths else {}
        for entry in (tree[path] for path in paths if path in tree and tree[path].is_file):
            had_them = any(rules.has_markers(self._content(b)) for b in self.earlier(entry.path))
            is_new = not had_them and not self.is_stored(entry.blob)
            if is_new and rules.has_markers(self._content(entry.blob)):
                self.refused[entry] = rules.MARKERS

    def _content(self, blob: str) -> bytes:
        return self.store.data("cat-file", "blob", blob)

    def passed(self, tip: str) -> str:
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
                self._remade[commit] = commit if is_sound else self._remake(commit, others)
        return self._remade.get(tip, tip)

    def _remake(self, commit: str, parents: Sequence[str]) -> str:
        """With the same authors, times and message, so that it comes out the same every time."""
        store = self.store
        env = {"GIT_INDEX_FILE": str(store.folder / "remade-index")}
        store.data("read-tree", commit, env=env)
        undone = joined(entry.line for entry in self._undoing(commit, parents))
        store.data("update-index", "-z", "--replace", "--index-info", stdin=undone, env=env)
        tree = store.text("write-tree", "--missing-ok", env=env)
        head, _, message = store.data("cat-file", "commit", commit).partition(b"\n\n")
        links = joined([f"tree {tree}", *(f"parent {parent}" for parent in parents)], "\n")
        body = links + _REPLACED_HEADERS.sub(b"", head + b"\n") + b"\n" + message
        return store.text("hash-object", "-w", "-t", "commit", "--stdin", stdin=body)

    def _undoing(self, commit: str, parents: Sequence[str]) -> Iterator[Entry]:
        tree = trees.entries(self.store, commit)
        before = trees.entries(self.store, parents[0]) if parents else {}
        for entry in self.refused:
            if tree.get(entry.path) == entry:
                yield before.get(entry.path, entry._replace(mode=trees.DELETED))
