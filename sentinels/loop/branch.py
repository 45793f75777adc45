"""Keeps a run's work on the run's branch, wherever the agent has left HEAD. All of this blocks.

The branch follows the agent's history, and each commit stands on the one that its files came from.
Files from elsewhere on top of the branch's old tip would revert what only that tip has, the owner's
commits included, and a merge would take the revert in without a word.
"""

from collections.abc import Iterator
from pathlib import Path

from sentinels.loop.checkout import add, git, resolve
from sentinels.loop.model import Baseline


def commit(base: Baseline, branch: str, last: str, message: str) -> None:
    """Commit the files, and put HEAD back on the branch. `last` is the tip that it last had.

    No other branch is written to, and a call that was cut short can be made again.
    """
    root, ref = base.root, f"refs/heads/{branch}"
    head = git(root, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", accept=128)
    add(base, "--all")
    if head.split() == [last, ref]:
        # Exit status 1: there is nothing to commit.
        git(root, "commit", "--quiet", "--no-verify", "--message", message, accept=1)
    else:
        _follow_head(base, branch, last, message)


def _follow_head(base: Baseline, branch: str, last: str, message: str) -> None:
    root, ref = base.root, f"refs/heads/{branch}"
    if last and not resolve(root, ref):  # renamed or deleted
        git(root, "update-ref", "--no-deref", ref, last)
    tree = git(root, "write-tree")
    tip, merging = resolve(root, "HEAD"), resolve(root, "MERGE_HEAD")
    if merging or tree != resolve(root, "HEAD^{tree}"):
        tip = _commit_tree(root, tree, message, tip, merging)
    current, rebasing = resolve(root, ref), _being_rebased(root)
    for earlier in (rebasing, current):
        if _lacks(base, tip, earlier):
            tip = _join(root, tip, earlier, message, despite_conflicts=bool(rebasing))
    for earlier in {rebasing, current, last}:
        if _lacks(base, tip, earlier):
            git(root, "update-ref", "--no-deref", f"refs/{branch}/{earlier[:10]}", earlier)
    git(root, "read-tree", "-m", "-u", tree, tip)
    git(root, "update-ref", "--no-deref", "-m", message, ref, tip, current)
    git(root, "symbolic-ref", "HEAD", ref)
    for half_done in ("rebase", "merge", "cherry-pick"):
        git(root, half_done, "--quit", accept=128)


def remarks(base: Baseline, branch: str) -> Iterator[str]:
    """What the owner has to know before merging the branch."""
    root, ref = base.root, f"refs/heads/{branch}"
    if left := git(
        root, "for-each-ref", "--format=%(refname)", f"--no-merged={ref}", f"refs/{branch}"
    ):
        yield f"Earlier commits that the agent left behind are only in {', '.join(left.split())}."
    if not base.commit:
        return
    fork = git(root, "merge-base", base.commit, ref, accept=1)
    if not fork:
        yield "The branch shares no history with yours, so git will refuse to merge it."
        return
    if fork != base.commit:
        yield "The agent built on other history: the branch lacks commits that the run began with."
    new = ("rev-list", "--count", f"{fork}..{ref}")
    if git(root, *new) != git(
        root, *new, "--not", f"--exclude={branch}", "--branches", "--remotes"
    ):
        yield "The changes include commits that are also on another branch."
    if git(root, "diff", "--name-only", "-G^<{7} ", fork, ref, "--"):
        yield "The changes include conflict markers."


def _lacks(base: Baseline, tip: str, earlier: str) -> bool:
    """Whether `earlier` has work of the run's that is not in the history of `tip`."""
    known = filter(None, (tip, base.commit))
    return bool(earlier and git(base.root, "rev-list", "-1", earlier, "--not", *known, "--"))


def _join(root: str, tip: str, earlier: str, message: str, *, despite_conflicts: bool) -> str:
    """Their merge, or `tip` if they conflict or git is older than 2.38."""
    options = ("--write-tree", "--allow-unrelated-histories")
    tree, _, conflicts = git(root, "merge-tree", *options, earlier, tip, accept=129).partition("\n")
    if not tree or (conflicts and not despite_conflicts):
        return tip
    return _commit_tree(root, tree, message, earlier, tip)


def _commit_tree(root: str, tree: str, message: str, *parents: str) -> str:
    options = (word for parent in parents if parent for word in ("-p", parent))
    return git(root, "commit-tree", *options, "-m", message, tree)


def _being_rebased(root: str) -> str:
    """The tip that a half-done rebase began with. HEAD has only some of its commits."""
    folder = Path(git(root, "rev-parse", "--absolute-git-dir"))
    began = next(folder.glob("rebase-*/orig-head"), None)
    return resolve(root, began.read_text().strip()) if began else ""
