"""Reads a run's files as they were and as they are, from git or the disk. All of this blocks."""

import os
from collections.abc import Iterable

from daemon.plugin import Refusal
from sentinels.loop import branch, checkout
from sentinels.loop.checkout import git, git_data, joined, names
from sentinels.loop.keeping import disk
from sentinels.loop.model import Run
from sentinels.loop.review.model import Edits, Unreadable

LARGEST = 2**20  # bytes in a file
MOST_READ = 16 * 2**20  # bytes on either side


def of_run(run: Run) -> Edits | None:
    """All that it has changed; None with nothing to compare. Raises Refusal or OSError."""
    base = run.baseline
    if not base or (run.order.worktree and not (run.branch and run.tip)):
        return None
    if not run.branch:
        return Edits(checkout.changed_paths(base), _Tree(base.root, base.tree), _Disk(base.root))
    return since(run, base.commit) if base.commit else between(run.project, base.tree, run.tip)


def since(run: Run, start: str) -> Edits:
    """What its branch has changed since that commit, less what it has taken in from its base."""
    root, tip = run.project, run.tip
    if run.merging:  # the branch holds part of its base's changes, but not yet its commits
        return between(root, run.merging, branch.trial_merge(root, run.merging, tip)[0])
    base = checkout.resolve(root, f"refs/heads/{run.base}") if run.base else ""
    forks = git(root, "merge-base", "--all", tip, start, base or start, accept=1).split()
    if len(forks) == 2:
        return between(root, branch.trial_merge(root, *forks)[0], tip)
    return between(root, forks[0] if len(forks) == 1 else start, tip)


def between(root: str, old: str, new: str) -> Edits:
    return Edits(sorted(branch.differing(root, old, new)), _Tree(root, old), _Tree(root, new))


class _Tree:
    def __init__(self, root: str, tree: str) -> None:
        self._root = root
        self._blobs: dict[str, str] = {}  # by path
        self._texts: dict[str, str] = {}  # by blob
        self._allowance = MOST_READ
        for entry in names(git_data(root, "ls-tree", "-r", "-z", "--full-tree", tree)):
            details, _, path = entry.partition("\t")
            _, kind, blob = details.split()
            if kind == "blob":
                self._blobs[path] = blob

    def has(self, path: str) -> bool:
        return path in self._blobs

    def paths(self) -> Iterable[str]:
        return self._blobs.keys()

    def fetch(self, paths: Iterable[str]) -> None:
        blobs = dict.fromkeys(self._blobs[path] for path in paths if self.has(path))
        if not (unread := [blob for blob in blobs if blob not in self._texts]):
            return
        wanted = {}
        for blob, size in zip(unread, self._ask("--batch-check", unread).split(), strict=False):
            if size.isdigit() and int(size) <= min(LARGEST, self._allowance):
                wanted[blob] = int(size)
                self._allowance -= int(size)
        output, start = self._ask("--batch", wanted), 0
        for blob, length in wanted.items():
            start = output.index(b"\n", start) + 1
            self._texts[blob] = _text(output[start : start + length])
            start += length + 1

    def read(self, path: str) -> str:
        if not self.has(path):
            return ""
        if self._allowance > LARGEST:
            self.fetch([path])
        if self._blobs[path] not in self._texts:
            raise Unreadable(path)
        return self._texts[self._blobs[path]]

    def _ask(self, how: str, blobs: Iterable[str]) -> bytes:
        answer = git_data(self._root, "cat-file", f"{how}=%(objectsize)", stdin=joined(blobs, "\n"))
        # In a partial clone, one word for each blob all the same.
        return answer.replace(b" missing", b"-missing") if how == "--batch-check" else answer


class _Disk:
    def __init__(self, root: str) -> None:
        self._root = root
        self._texts: dict[str, str] = {}
        self._allowance = MOST_READ

    def has(self, path: str) -> bool:
        return disk.look(self._root, path) is not None and not disk.is_folder(self._root, path)

    def paths(self) -> Iterable[str]:
        return (os.path.relpath(path, self._root) for path in checkout.walk(self._root))

    def fetch(self, paths: Iterable[str]) -> None:
        """One by one is as quick."""

    def read(self, path: str) -> str:
        if path not in self._texts and self.has(path):
            whole = os.path.join(self._root, path)
            try:
                if os.path.islink(whole):  # as git stores it
                    content = os.fsencode(os.readlink(whole))
                else:
                    content = disk.read(self._root, path, min(LARGEST, self._allowance))
            except (Refusal, OSError):
                raise Unreadable(path) from None
            self._allowance -= len(content)
            self._texts[path] = _text(content)
        return self._texts.get(path, "")


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
