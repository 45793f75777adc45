"""A store for objects that may not be fit for the owner's repository."""

import contextlib
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from daemon.execution.anchors import Anchor
from sentinels.loop.checkout import git, git_data, joined


@dataclass(frozen=True)
class Quarantine:
    """Git reads the owner's objects as well, but writes only here."""

    root: str
    folder: Path
    known: Sequence[str]  # commits that are the owner's, or on the run's branch already
    git_dir: Path  # the worktree's own, with its index
    shelf: Path  # for what is worth keeping from one turn to the next

    @property
    def env(self) -> dict[str, str]:
        return {"GIT_OBJECT_DIRECTORY": str(self.folder / "objects")}

    def data(
        self,
        *words: str,
        stdin: bytes | IO[bytes] = b"",
        env: Mapping[str, str] = {},
        accept: int = 0,
    ) -> bytes:
        return git_data(self.root, *words, stdin=stdin, env={**self.env, **env}, accept=accept)

    def text(
        self, *words: str, stdin: bytes = b"", env: Mapping[str, str] = {}, accept: int = 0
    ) -> str:
        output = self.data(*words, stdin=stdin, env=env, accept=accept)
        return output.decode(errors="replace").strip()

    def beyond_known(self, tips: Iterable[str]) -> bytes:
        """The input for a git command that is to walk only what is new."""
        return joined([*tips, *(f"^{commit}" for commit in self.known)], "\n")

    def take(self, pack: IO[bytes], tips: Sequence[str]) -> None:
        """Raises Refusal unless the pack is sound, and has all that the tips need."""
        self.data("index-pack", "--stdin", "--fsck-objects", stdin=pack)
        walk = ("--objects", "--quiet", "--missing=allow-promisor", "--stdin")
        self.data("rev-list", *walk, stdin=self.beyond_known(tips))

    def release(self, tips: Iterable[str]) -> None:
        """Give the owner's repository what these need, and nothing else."""
        if new := set(tips).difference(self.known, [""]):
            options = ("--quiet", "--revs", "--local", "--window=0", "--missing=allow-promisor")
            prefix = self.folder / "released"
            name = self.text("pack-objects", *options, str(prefix), stdin=self.beyond_known(new))
            with open(f"{prefix}-{name}.pack", "rb") as pack:
                git_data(self.root, "unpack-objects", "-q", stdin=pack)


@contextlib.contextmanager
def quarantine(root: str, commits: Iterable[str], present: Collection[str]) -> Iterator[Quarantine]:
    """`commits` are the known ones. The owner may have pruned those that are not `present`."""
    anchor = Anchor(Path(root))
    known = set(commits) - {""}
    if doubtful := known.difference(present):
        asked = joined(doubtful, "\n")
        answers = git_data(root, "cat-file", "--batch-check=%(objectname)", stdin=asked).decode()
        known -= doubtful.difference(answers.splitlines())
    with _objects(anchor.git_dir.parent.parent, within=anchor.folder) as folder:
        yield Quarantine(root, folder, sorted(known), anchor.git_dir, anchor.folder)


@contextlib.contextmanager
def owners_quarantine(root: str, head: str) -> Iterator[Quarantine]:
    """The same for a checkout of the owner's, which has no anchor."""
    git_dir = Path(git(root, "rev-parse", "--absolute-git-dir"))
    with _objects(Path(common_dir(root))) as folder:
        yield Quarantine(root, folder, [head], git_dir, folder)


@contextlib.contextmanager
def _objects(repository: Path, within: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=within) as folder:
        for name in ("info", "pack"):
            Path(folder, "objects", name).mkdir(parents=True)
        owners = str(repository / "objects")
        Path(folder, "objects/info/alternates").write_bytes(joined([owners], "\n"))
        yield Path(folder)


def common_dir(root: str) -> str:
    """The git folder that all the worktrees of a repository share."""
    return git(root, "rev-parse", "--path-format=absolute", "--git-common-dir")
