"""Works on copies of a checkout's index. Of all programs, only the owner's own filters may run."""

import contextlib
import shutil
import subprocess
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from daemon.base.masking import excerpt
from daemon.execution.git import git_bytes
from daemon.plugin import Refusal
from sentinels.loop.checkout import PATIENCE, git, git_data, joined, names
from sentinels.loop.keeping import submodules

# Its mode and its id, as in "100644 e69de29…". That of a path which is not there is ABSENT.
Entry = str
ABSENT: Entry = ""
UNMERGED: Entry = "unmerged"

_ONE_PLAIN_FILE = {"core.splitIndex": "false", "index.sparse": "false", "core.safecrlf": "false"}


def is_submodule(entry: Entry) -> bool:
    return entry.startswith(submodules.MODE)


def tree_entries(root: str, commit: str) -> dict[str, Entry]:
    lines = names(git_data(root, "ls-tree", "-r", "-z", commit))
    split = (line.partition("\t") for line in lines)
    return {path: " ".join(facts.split()[::2]) for facts, _, path in split}


@dataclass(frozen=True)
class Index:
    root: str
    file: Path
    filters: Mapping[str, str] = field(default_factory=dict)  # the settings of those that may run

    def copy_of(self, original: Path) -> "Index":
        for stale in (self.file, self.file.with_suffix(".lock")):
            stale.unlink(missing_ok=True)
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(original, self.file)  # by its time, git knows which entries to doubt
        return self

    def git(
        self,
        *words: str,
        stdin: Iterable[str] = (),
        env: Mapping[str, str] = {},
        filtered: bool = False,
        accept: int = 0,
    ) -> list[str]:
        """Entries go in and come out as with `-z`. Raises Refusal or OSError."""
        try:
            done = git_bytes(
                self.root,
                *words,
                env={"GIT_INDEX_FILE": str(self.file), **env},
                config=_ONE_PLAIN_FILE,
                programs=self.filters if filtered else None,
                stdin=joined(stdin),
                timeout=PATIENCE,
            )
        except subprocess.TimeoutExpired:
            raise Refusal(f"git {words[0]} gave no answer in {self.root}") from None
        if done.returncode not in range(accept + 1):
            cause = excerpt(done.stderr.decode(errors="replace").strip(), 500)
            raise Refusal(f"git {words[0]} failed in {self.root}: {cause}")
        return names(done.stdout)

    def through_filters(self, *words: str, paths: Collection[str]) -> None:
        """A filter may get the path as an argument, so it gets none that reads as an option."""
        odd = {path for path in paths if path.startswith("-")}
        for group, filtered in (({*paths} - odd, True), (odd, False)):
            if group:
                self.git(*words, "-z", "--stdin", stdin=sorted(group), filtered=filtered)

    def entries(self) -> dict[str, Entry]:
        found = {}
        for line in self.git("ls-files", "-z", "-s"):
            facts, _, path = line.partition("\t")
            entry, _, stage = facts.rpartition(" ")
            found[path] = entry if stage == "0" else UNMERGED
        return found

    def skipped(self) -> set[str]:
        """The paths that git does not look for on disk, as in a sparse checkout."""
        return {line[2:] for line in self.git("ls-files", "-z", "-t") if line[0] == "S"}

    def put(self, entries: Mapping[str, Entry]) -> None:
        gone = [path for path, entry in entries.items() if entry == ABSENT]
        self.flag("--force-remove", gone)
        if lines := [f"{entry}\t{path}" for path, entry in entries.items() if entry != ABSENT]:
            self.git("update-index", "-z", "--index-info", stdin=lines)

    def flag(self, option: str, paths: Collection[str]) -> None:
        if paths:
            self.git("update-index", option, "-z", "--stdin", stdin=paths)


def outside_cone(root: str, paths: Collection[str], folder: Path) -> set[str]:
    """Those that a sparse checkout leaves out. Git is asked about an empty one, in `folder`."""
    if not paths or git(root, "config", "--type=bool", "core.sparseCheckout", accept=1) != "true":
        return set()
    empty = folder / "cone"
    empty.mkdir(exist_ok=True)
    index = Index(root, folder / "cone-index")
    index.file.unlink(missing_ok=True)
    nothing = git(root, "hash-object", "-w", "--stdin")
    index.put(dict.fromkeys(paths, f"100644 {nothing}"))
    git_dir = git(root, "rev-parse", "--absolute-git-dir")
    index.git("sparse-checkout", "reapply", env={"GIT_DIR": git_dir, "GIT_WORK_TREE": str(empty)})
    return index.skipped()
