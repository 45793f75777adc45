"""Ties a run's worktree to its repository, by a link that lies where the run cannot write.

Git finds a repository by what is in the folder, and a run can change all of that.
"""

import contextlib
import os
import stat
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Anchor:
    worktree: Path  # in the home's folder of worktrees

    @property
    def folder(self) -> Path:
        """For whatever else the daemon has to know of the worktree."""
        return self.worktree.parent.with_name("anchors") / self.worktree.name

    @property
    def link(self) -> Path:
        return self.folder / "git"

    @property
    def git_dir(self) -> Path:
        """The worktree's own part of the owner's repository."""
        return self.link.resolve()

    def tie(self, git_dir: Path) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.link.unlink(missing_ok=True)
        self.link.symlink_to(git_dir)

    def clear_pipes(self) -> None:
        """Remove the pipes that stand in for git's own files: it would wait at one for ever."""
        for folder, _, names, descriptor in os.fwalk(self.worktree):
            in_repository = ".git" in Path(folder).relative_to(self.worktree).parts
            for name in names:
                if in_repository or name.startswith(".git"):
                    with contextlib.suppress(OSError):
                        _clear_pipe(name, descriptor)


def anchor_around(path: str) -> Anchor | None:
    """That of the run's worktree in which `path` lies, as it is written or as its links lead."""
    for spelling in (os.path.abspath(path), os.path.realpath(path)):
        # From the top, since a run can lay out the same folders inside its worktree.
        for folder in reversed([Path(spelling), *Path(spelling).parents]):
            if folder.parent.name == "worktrees" and Anchor(folder).link.is_symlink():
                return Anchor(folder)
    return None


def _clear_pipe(name: str, folder: int) -> None:
    if stat.S_ISFIFO(os.lstat(name, dir_fd=folder).st_mode):
        # Whoever already waits at it reads an empty file.
        pipe = os.open(name, os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=folder)
        try:
            os.unlink(name, dir_fd=folder)
        finally:
            os.close(pipe)
