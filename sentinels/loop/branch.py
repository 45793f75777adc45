"""Keeps a run's work on the run's branch, wherever the agent has left HEAD. All of this blocks.

The branch follows the agent's history, and each commit stands on the one that its files came from.
Files from elsewhere on top of the branch's old tip would revert what only that tip has, the owner's
commits included, and a merge would take the revert in without a word.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from daemon.base.text import shorten, visible
from daemon.execution.git import git_done
from daemon.plugin import Refusal
from sentinels.loop.checkout import PATIENCE, checked_out, git, git_data, joined, names
from sentinels.loop.model import Baseline


@dataclass(frozen=True, kw_only=True)
class Tips:
    """The commits that hold a run's work. One that is not there is ""."""

    files: str  # the worktree's files, on top of the agent's HEAD
    merged: str  # the same, with what has been merged into it since
    branch: str  # where the agent has left the run's branch
    rebasing: str  # what a half-done rebase began with
    last: str  # the tip after the turn before
    now: str  # the branch in the owner's repository
    others: str  # the same, if someone else has moved it meanwhile
    within: Collection[str]  # some that are known to be in the history of `files`
    unmerged: Sequence[str]  # those that have refs of their own


def advance(base: Baseline, branch: str, tips: Tips, message: str, sparse: Collection[str]) -> str:
    """Move the branch, and put the worktree on it.

    `sparse` are the paths that the worktree lacks. No other branch is written to, and a call that
    was cut short can be made again.
    """
    root, ref = base.root, f"refs/heads/{branch}"

    def lacks(tip: str, earlier: str) -> bool:
        """Whether `earlier` has work of the run's that is not in the history of `tip`."""
        if earlier in ("", tip, base.commit) or earlier in tips.within:
            return False
        kept = (tip, base.commit, *tips.unmerged)
        return bool(git(root, "rev-list", "-1", earlier, "--not", *kept, "--"))

    _read_into_index(root, tips.files, sparse)
    tip = tips.merged
    for earlier in (tips.branch or tips.last, tips.others):
        if lacks(tip, earlier):
            tip = _join(root, tip, earlier, message)
    if tip != tips.files:
        try:
            git(root, "read-tree", "-m", "-u", tips.files, tip)
        except Refusal:  # a file that is left out is in the way
            tip = tips.files
    for earlier in {tips.rebasing, tips.branch, tips.last, tips.others}:
        if lacks(tip, earlier):
            git(root, "update-ref", "--no-deref", f"refs/{branch}/{earlier[:10]}", earlier)
    git(root, "update-ref", "--no-deref", "-m", f"commit: {message}", ref, tip, tips.now)
    if checked_out(root) != ref:
        git(root, "symbolic-ref", "HEAD", ref)
    return tip


def _read_into_index(root: str, commit: str, sparse: Collection[str]) -> None:
    git(root, "read-tree", "--reset", commit)
    if sparse:
        lacking = joined(path for path in names(git_data(root, "ls-files", "-z")) if path in sparse)
        git_data(root, "update-index", "--skip-worktree", "-z", "--stdin", stdin=lacking)
    git(root, "update-index", "-q", "--ignore-submodules", "--refresh", accept=1)


def remarks(
    base: Baseline, branch: str, pushed_to: Collection[str], heirs: Collection[str] = ()
) -> Iterator[str]:
    """What the owner has to know before merging.

    `pushed_to` are remote branches, as origin/fix. `heirs` are the branches of the runs after it.
    """
    root, ref = base.root, f"refs/heads/{branch}"
    unmerged = ("--format=%(refname)", f"--no-merged={ref}", f"refs/{branch}/*")
    if left := git(root, "for-each-ref", *unmerged):
        yield f"Earlier commits that the agent left behind are only in {', '.join(left.split())}."
    if tags := git(root, "for-each-ref", "--format=%(refname)", f"refs/{branch}/tag/").split():
        named = visible(shorten(", ".join(tags), 300))
        yield f"The agent's tags are not among yours. Their commits are kept as {named}."
    if not base.commit:
        return
    fork = git(root, "merge-base", base.commit, ref, accept=1)
    if not fork:
        yield "The branch shares no history with yours, so git will refuse to merge it."
        return
    if fork != base.commit:
        yield "The agent built on other history: the branch lacks commits that the run began with."
    new = ("rev-list", "--count", f"{fork}..{ref}")
    own = (branch, *heirs)
    copies = (*pushed_to, *(f"*/{name}" for name in own))
    local = (*(f"--exclude={name}" for name in own), "--branches")
    remote = (*(f"--exclude={name}" for name in copies), "--remotes")
    if git(root, *new) != git(root, *new, "--not", *local, *remote):
        yield "The changes include commits that are also on another branch."


def contains(root: str, tip: str, commit: str) -> bool:
    return git(root, "merge-base", tip, commit, accept=128) == commit


def differing(root: str, one: str, other: str) -> set[str]:
    """The paths in which two commits or trees differ."""
    options = ("-r", "-z", "--name-only", "--ignore-submodules=none")
    return set(names(git_data(root, "diff-tree", *options, one, other)))


def trial_merge(root: str, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The tree of their merge, markers and all, and the paths that conflict. No file changes."""
    options = ("--write-tree", "-z", "--name-only", "--no-messages")
    done = git_done(root, "merge-tree", *options, ours, theirs, ok=(0, 1, 129), timeout=PATIENCE)
    if done.returncode == 129:
        raise Refusal("Merging needs git 2.38 or newer.")
    if not done.stdout:
        raise Refusal(f"git cannot merge {theirs[:10]} into {ours[:10]}.")
    tree, *paths = names(done.stdout)
    # Some conflicts, as over a folder that was split in two, lie in no one file.
    return tree, paths or (["."] if done.returncode else [])


def _join(root: str, tip: str, earlier: str, message: str) -> str:
    """Their merge, or `tip` if they conflict or git is older than 2.38."""
    options = ("--write-tree", "--allow-unrelated-histories")
    tree, _, conflicts = git(root, "merge-tree", *options, earlier, tip, accept=129).partition("\n")
    if not tree or conflicts:
        return tip
    return git(root, "commit-tree", "-p", earlier, "-p", tip, "-m", message, tree)
