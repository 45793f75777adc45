"""Reads and makes trees and commits."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sentinels.loop.checkout import joined, names
from sentinels.loop.keeping.quarantine import Quarantine

DELETED = "000000"
_READ_AT_ONCE = 32


class Entry(NamedTuple):
    path: str
    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")

    @property
    def line(self) -> str:
        """For `git update-index --index-info`."""
        return f"{self.mode} {self.blob}\t{self.path}"


def entries(store: Quarantine, commit: str) -> dict[str, Entry]:
    found = {}
    for line in names(store.data("ls-tree", "-r", "-z", commit)):
        facts, _, path = line.partition("\t")
        mode, _, blob = facts.split()
        found[path] = Entry(path, mode, blob)
    return found


def restored(store: Quarantine, tree: str, paths: Iterable[str], source: str) -> str:
    """`tree` with these paths as `source` has them. With no source they are deleted."""
    earlier = entries(store, source) if source else {}
    lines = (earlier.get(path, Entry(path, DELETED, "0" * len(tree))).line for path in paths)
    env = {"GIT_INDEX_FILE": str(store.folder / "restored-index")}
    store.data("read-tree", tree, env=env)
    store.data("update-index", "-z", "--replace", "--index-info", stdin=joined(lines), env=env)
    return store.text("write-tree", "--missing-ok", env=env)


def merged(store: Quarantine, ours: str, theirs: str) -> list[str]:
    """The tree of their merge, and then the paths that conflict. Empty before git 2.38."""
    options = ("--write-tree", "--allow-unrelated-histories", "-z", "--name-only", "--no-messages")
    return names(store.data("merge-tree", *options, ours, theirs, accept=129))


def commit(store: Quarantine, tree: str, parents: Iterable[str], message: str) -> str:
    links = (word for parent in parents if parent for word in ("-p", parent))
    return store.text("commit-tree", *links, "-m", message, tree)


def changes(store: Quarantine, commits: Sequence[str], *only: str) -> Iterator[tuple[str, Entry]]:
    """What each commit has that none of its parents has. `only` are options that narrow it."""
    options = ("--stdin", "-r", "-z", "-c", "--raw", "--root", "--no-renames", "--no-abbrev")
    seen = ("--ignore-submodules=none", *only)
    words = iter(names(store.data("diff-tree", *options, *seen, stdin=joined(commits, "\n"))))
    commit = ""
    for word in words:
        if word.startswith(":"):
            # The modes and then the ids, each first of the parents and last of the commit.
            *fields, _ = word.lstrip(":").split()
            yield commit, Entry(next(words), fields[len(fields) // 2 - 1], fields[-1])
        else:
            commit = word.strip()


def contents(store: Quarantine, blobs: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """A few at a time, so that they are never all in memory."""
    for start in range(0, len(blobs), _READ_AT_ONCE):
        asked = blobs[start : start + _READ_AT_ONCE]
        answers = io.BytesIO(
            store.data("cat-file", "--batch=%(objectsize)", stdin=joined(asked, "\n"))
        )
        for blob in asked:
            yield blob, answers.read(int(answers.readline()) + 1)[:-1]


def sizes(store: Quarantine, blobs: Sequence[str]) -> dict[str, int]:
    asked = joined(blobs, "\n")
    answers = store.text("cat-file", "--batch-check=%(objectsize)", stdin=asked).splitlines()
    return {blob: int(size) for blob, size in zip(blobs, answers, strict=True) if size.isdigit()}
