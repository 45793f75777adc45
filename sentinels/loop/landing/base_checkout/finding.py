"""Finds where a branch is checked out, and whether git is in the middle of something there."""

import os
from pathlib import Path

from daemon.execution.anchors import anchor_around
from daemon.plugin import Refusal
from sentinels.loop.checkout import git, git_data, names

_HALF_DONE = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or `git am`",
    "BISECT_START": "bisect",
}
# These name the branch that git will come back to, while HEAD is detached.
_CLAIMS = ("rebase-*/head-name", "rebase-merge/update-refs", "BISECT_START")


def checkout_of(project: str, base: str) -> str | None:
    """The folder in which `base` is checked out. Raises Refusal if the branch must not move now."""
    ref = f"refs/heads/{base}"
    common = git_path(project, "objects").parent
    for git_dir in (common, *common.glob("worktrees/*")):
        for claim in (file for pattern in _CLAIMS for file in git_dir.glob(pattern)):
            if {ref, base} & set(os.fsdecode(claim.read_bytes()).split()):
                raise _busy(f"a {_HALF_DONE[claim.relative_to(git_dir).parts[0]]} of {base}")
    folders = _folders_on(project, ref)
    if not folders:
        return None
    if len(folders) > 1:
        raise Refusal(f"{base} is checked out twice, in {' and '.join(folders)}. Leave it in one.")
    (folder,) = folders
    if anchor_around(folder):
        raise Refusal(f"{base} is checked out by another run, in {folder}.", code="BUSY")
    if not os.path.isdir(folder):
        raise Refusal(f"{base} is checked out in {folder}, which is locked and out of reach.")
    git_dir = git_path(folder, "index").parent
    for name, what in _HALF_DONE.items():
        if (git_dir / name).exists():
            raise _busy(f"a {what} in {folder}")
    return folder


def git_path(root: str, name: str) -> Path:
    return Path(git(root, "rev-parse", "--path-format=absolute", "--git-path", name))


def _folders_on(project: str, ref: str) -> list[str]:
    own_git_dir = git(project, "rev-parse", "--absolute-git-dir")
    folders = []
    for entry in git_data(project, "worktree", "list", "--porcelain", "-z").split(b"\0\0"):
        facts = dict(line.partition(" ")[::2] for line in names(entry))
        if facts.get("branch") == ref and "prunable" not in facts:
            # Where the repository lies apart, as a submodule's does, git names that instead.
            folder = project if facts["worktree"] == own_git_dir else facts["worktree"]
            folders.append(os.path.realpath(folder))
    return folders


def _busy(what: str) -> Refusal:
    return Refusal(f"You are in the middle of {what}. Finish it, and merge again.", code="BUSY")
