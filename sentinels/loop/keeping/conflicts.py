"""Ends a merge, rebase or cherry-pick that the agent has left half done.

A commit with two parents says that it has the work of both. If it lacked one side of a conflict, a
later merge would revert that side without a word. So the branch takes only what does not conflict,
and the other side waits under a ref until the agent has resolved the rest.
"""

from collections.abc import Collection, Iterable

from sentinels.loop.checkout import git, names
from sentinels.loop.keeping import notes, rules, trees
from sentinels.loop.keeping.notes import Conflict, Notes
from sentinels.loop.keeping.screen import Screen
from sentinels.loop.keeping.views import Standing
from sentinels.loop.model import RunWarning


class Conflicts:
    """Keeps `Notes.conflicts` up to date. `tree` has the worktree's files, markers and all."""

    def __init__(self, screen: Screen, noted: Notes, standing: Standing, tree: str) -> None:
        self._screen = screen
        self._store = screen.store
        self._noted = noted
        self._waiting = noted.conflicts
        self._standing = standing
        self._tree = tree

    def unmarked(self, left_out: Collection[str] = ()) -> set[str]:
        """The open conflicts that have no markers, as in a binary or a deleted file.

        `left_out` are the paths that `tree` lacks or has in an older state.
        """
        standing = self._standing
        side = standing.merging or standing.picking
        if not (side and standing.head and (standing.unmerged or left_out)):
            return set()
        files, ours, theirs = (
            trees.entries(self._store, one) for one in (self._tree, standing.head, side)
        )
        return {
            path
            for path in (*standing.unmerged, *left_out)
            if ours.get(path) != theirs.get(path)
            and files.get(path) in (ours.get(path), ours.get(path, theirs.get(path)))
        }

    def settle(self, commit: str, unmarked: set[str], message: str) -> str:
        """`commit` has the screened files. Returns it with what can be merged into it."""
        standing, screen = self._standing, self._screen
        for side, conflict in list(self._waiting.items()):
            if self._is_resolved(conflict, commit):
                if not conflict["is_merge"]:
                    del self._waiting[side]
                elif not self._has(commit, side):
                    commit = self._commit(f"{commit}^{{tree}}", [commit, side], message)
        for side, paths in screen.unmerged.items():
            self._wait(side, paths, commit)
        if standing.rebasing:
            return self._end_rebase(commit, unmarked, message)
        if standing.merging and unmarked:
            self._wait(screen.passed(standing.merging), self._marked() | unmarked, commit)
        elif standing.picking and (paths := self._marked() | unmarked):
            self._wait(screen.passed(standing.picking), paths, commit, is_merge=False)
        return commit

    def _end_rebase(self, commit: str, unmarked: set[str], message: str) -> str:
        """Bring back what the commits that are not yet picked have changed."""
        side = self._screen.for_branch(self._standing.rebasing)
        if self._has(commit, side):
            return commit
        to_come = self._differing(self._standing.picking or commit, side)
        merge = trees.merged(self._store, commit, side)
        if not merge:  # git is older than 2.38
            self._wait(side, self._differing(commit, side), commit, unseen=True)
            return commit
        merged, *conflicting = merge
        tree = trees.restored(self._store, merged, conflicting, commit)
        paths = (self._marked() | unmarked | to_come).intersection(conflicting)
        commit = self._commit(tree, [commit] if paths else [commit, side], message)
        if paths:
            self._wait(side, paths, commit, unseen=bool(paths & to_come))
        return commit

    def _wait(
        self, side: str, paths: set[str], at: str, *, is_merge: bool = True, unseen: bool = False
    ) -> None:
        """`unseen`: the side has more in those paths than the markers show."""
        is_shown = not unseen and paths <= self._marked()
        self._waiting[side] = Conflict(
            paths=sorted(paths), at=at, is_merge=is_merge, is_shown=is_shown
        )

    def _is_resolved(self, conflict: Conflict, commit: str) -> bool:
        """By edits. A file that still has its markers is as it was, since it is left out."""
        return (
            conflict["is_shown"]
            and self._has(commit, conflict["at"])
            and self._differing(conflict["at"], commit).issuperset(conflict["paths"])
        )

    def keep(self, branch: str, tip: str, own_refs: Iterable[str]) -> list[RunWarning]:
        """Give a ref to each side that is not merged into `tip`, and to no other."""
        root, prefix = self._store.root, f"refs/{branch}/unmerged/"
        for side in [side for side in self._waiting if self._has(tip, side)]:
            del self._waiting[side]
            notes.save(root, self._noted)
        wanted = {prefix + side[:10]: side for side in self._waiting}
        for ref in own_refs:
            if ref.startswith(prefix) and ref not in wanted:
                git(root, "update-ref", "--no-deref", "-d", ref)
        warnings = []
        for ref, side in wanted.items():
            git(root, "update-ref", "--no-deref", ref, side)
            why = (
                f"a conflict with the commit {side[:10]}, which is not merged and is kept as {ref}"
            )
            warnings.append(rules.warning(self._waiting[side]["paths"], why))
        return warnings

    def _marked(self) -> set[str]:
        files = trees.entries(self._store, self._tree)
        refused = self._screen.refused
        return {path for path, entry in files.items() if refused.get(entry) == rules.MARKERS}

    def _has(self, commit: str, earlier: str) -> bool:
        return self._store.text("merge-base", commit, earlier, accept=128) == earlier

    def _differing(self, one: str, other: str) -> set[str]:
        return set(names(self._store.data("diff-tree", "-r", "-z", "--name-only", one, other)))

    def _commit(self, tree: str, parents: list[str], message: str) -> str:
        return trees.commit(self._store, tree, parents, message)
