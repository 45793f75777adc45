"""A run's worktree of the owner's repository. All of this blocks."""

import os
from pathlib import Path

from daemon.execution.cell import remove_tree
from sentinels.loop.checkout import git


def add(root: str, path: str, branch: str) -> None:
    remove(root, path, branch)  # a crash may have left half of one
    Path(path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    git(root, "worktree", "add", "--quiet", "-b", branch, path, "HEAD")


def remove(root: str, path: str, branch: str) -> None:
    """Only for one that holds no work."""
    if os.path.exists(path):
        git(root, "worktree", "remove", "--force", "--force", path, accept=128)
        remove_tree(Path(path))
    git(root, "branch", "-D", branch, accept=128)
