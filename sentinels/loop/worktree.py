"""A run's worktree of the owner's repository. All of this blocks."""

import contextlib
import os
from pathlib import Path

from daemon.base.home import write_file
from daemon.base.text import new_id
from daemon.execution.anchors import Anchor
from daemon.execution.cell import remove_tree
from daemon.plugin import Refusal
from sentinels.loop.checkout import git, refs
from sentinels.loop.keeping import byproducts, disk, filters, notes, submodules


def add(project: str, root: str, branch: str, commit: str) -> None:
    """Raises Refusal, also if that would take work off a branch that is there."""
    Path(root).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    owners = refs(project)
    there = owners.pop(f"refs/heads/{branch}", commit)
    if there != commit and has_own_commits(project, branch, commit):
        raise Refusal(f"the branch {branch} has commits that a new checkout would lose")
    write_file(_unready(root), "")
    on_all_cores = {"GIT_CONFIG_PARAMETERS": "'checkout.workers=0'"}
    git(project, "worktree", "add", "--quiet", "-B", branch, root, commit, env=on_all_cores)
    anchor(project, root)
    noted = notes.Notes(
        refs=owners, filters=filters.of_owner(project), submodules=submodules.fill(project, root)
    )
    # The files in the submodules are no more the agent's than those that the setup makes.
    noted.script = "setup" if noted.submodules else None
    byproducts.settle(root, noted)
    notes.save(root, noted)
    _unready(root).unlink()


def is_whole(root: str) -> bool:
    """It is there, and no crash has cut the making of it short."""
    return os.path.isdir(root) and not _unready(root).exists()


def _unready(root: str) -> Path:
    return Anchor(Path(root)).folder / "unready"


def has_own_commits(project: str, branch: str, *known: str) -> bool:
    """Whether it has any that neither the owner's other refs nor the `known` commits have."""
    others = ("--not", "HEAD", *known, f"--exclude={branch}", "--branches", "--remotes", "--tags")
    return bool(git(project, "rev-list", "-1", "--ignore-missing", f"refs/heads/{branch}", *others))


def anchor(project: str, root: str) -> None:
    """From now on the daemon's git heeds no `.git` in there. Raises Refusal or OSError."""
    tied = Anchor(Path(root))
    if tied.link.exists():
        return
    worktrees = git(project, "rev-parse", "--path-format=absolute", "--git-path", "worktrees")
    for back in Path(worktrees).glob("*/gitdir"):
        pointer = back.parent / os.fsdecode(back.read_bytes()).removesuffix("\n")
        if pointer.parent.resolve() == tied.worktree:
            tied.tie(back.parent)
            return
    raise Refusal(f"{root} is no longer a worktree of {project}")


def mend_pointer(root: str) -> Path | None:
    """Put `.git` right for the owner's git. Returns where a repository in its place has gone."""
    tied, pointer = Anchor(Path(root)), Path(root, ".git")
    with contextlib.suppress(OSError, Refusal):
        target = os.fsdecode(disk.read(root, ".git", 8192)).removeprefix("gitdir: ").rstrip("\n")
        if Path(root, target).resolve() == tied.git_dir:
            return None
    aside = None
    if disk.is_folder(root, ".git"):
        aside = pointer.rename(tied.folder / f"replaced-{new_id()}.git")
    pointer.unlink(missing_ok=True)
    pointer.write_bytes(os.fsencode(f"gitdir: {tied.git_dir}\n"))
    return aside


def remove(project: str, root: str, branch: str) -> None:
    """Only for one that holds no work."""
    remove_checkout(project, root)
    git(project, "branch", "-D", branch, accept=128)


def remove_checkout(project: str, root: str) -> None:
    remove_tree(Path(root))
    git(project, "worktree", "remove", "--force", "--force", root, accept=128)
    remove_tree(Anchor(Path(root)).folder)
