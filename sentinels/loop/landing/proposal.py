"""Makes the commit that a merge would move the base to. No ref or file changes. It all blocks."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from daemon.base.text import count
from daemon.plugin import Refusal
from sentinels.loop import branch, worktree
from sentinels.loop.checkout import git, git_data, names, resolve, settings
from sentinels.loop.keeping import byproducts, disk, filters, notes, rules
from sentinels.loop.landing.base_checkout.survey import UNCOMMITTED, Move
from sentinels.loop.model import Run

MERGE_CONFLICT = "MERGE_CONFLICT"


@dataclass(frozen=True)
class Proposal:
    tip: str  # of the run's branch
    move: Move
    remarks: tuple[str, ...] = ()


def propose(run: Run, earlier: Sequence[Run]) -> Proposal:
    """`earlier` are the runs that it comes after. Raises Refusal or OSError."""
    project = run.project
    old, tip = ends(run)
    assert run.base
    _expect_all_committed(run)
    if branch.contains(project, old, tip):
        return Proposal(tip, Move(project=project, base=run.base, old=old, new=old, filters={}))
    new = tip if _leads_on(project, old, tip) else _merge_commit(run, old, tip)

    def is_brought(commit: str) -> bool:
        return branch.contains(project, tip, commit) and not branch.contains(project, old, commit)

    snapshots = [
        one.handover.commit
        for one in (run, *earlier)
        # With nothing uncommitted, it is the commit that was checked out.
        if one.handover and one.handover.commit != one.base_commit
        if is_brought(one.handover.commit)
    ]
    own, distrusted = _filters(run)
    move = Move(project=project, base=run.base, old=old, new=new, filters=own, snapshots=snapshots)
    remarks = [*_later_commits(run, tip), *_earlier_work(earlier, old, tip)]
    if run.uncommitted and tip == run.tip:
        remarks.append("The run's last commit had failed, so this may lack its latest work.")
    if distrusted:
        remarks.append(
            f"The git filter {rules.named(distrusted)} did not run: this run was not confined, and "
            "may have set it up."
        )
    return Proposal(tip, move, tuple(remarks))


def ends(run: Run) -> tuple[str, str]:
    """The tips of its base and of its branch. Raises Refusal unless those can be merged."""
    project = run.project
    if not os.path.isdir(project):
        raise Refusal(f"The project of run {run.id} is no longer at {project}.")
    by_hand = f"Check out the branch that should have it, and run `git merge {run.branch}`."
    if not (tip := resolve(project, f"refs/heads/{run.branch}")):
        raise Refusal(f"The branch {run.branch} is gone.")
    if not run.base:
        raise Refusal(f"Run {run.id} has no base: no branch is known that it began on. {by_hand}")
    if not (old := resolve(project, f"refs/heads/{run.base}")):
        raise Refusal(f"The base of run {run.id}, {run.base}, is gone. {by_hand}")
    if not git(project, "merge-base", old, tip, accept=1):
        raise Refusal(f"{run.branch} shares no history with {run.base}, so it cannot be merged.")
    return old, tip


def _leads_on(project: str, old: str, tip: str) -> bool:
    """Whether a fast-forward keeps the base's own line. After a Resolve it would not."""
    line = git(project, "rev-list", "--first-parent", "--parents", f"{old}..{tip}").splitlines()
    return line[-1].split()[1:2] == [old]


def _merge_commit(run: Run, old: str, tip: str) -> str:
    tree, conflicts = branch.trial_merge(run.project, old, tip)
    if conflicts:
        raise Refusal(
            f"Run {run.id} conflicts with {run.base} in {rules.named(conflicts)}. Nothing has "
            f"changed. To have the agent resolve it: nightdesk loop resolve {run.id}",
            code=MERGE_CONFLICT,
        )
    message = f"Merge: {run.order.title}\n\nMade by {run.order.agent} in nightdesk run {run.id}."
    user = dict(settings(run.project, r"^user\.(name|email)$"))
    identity = {
        f"GIT_{role}_{part.upper()}": user[f"user.{part}"]
        for role in ("AUTHOR", "COMMITTER")
        for part in ("name", "email")
        if user.get("user.name") and user.get("user.email")
    }
    return git(run.project, "commit-tree", "-p", old, "-p", tip, "-m", message, tree, env=identity)


def _expect_all_committed(run: Run) -> None:
    """What the owner sees in the run's checkout is what they take to be merged."""
    root = run.worktree
    if not root or not os.path.isdir(root):
        return
    worktree.anchor(run.project, root)
    listed = ["--modified", *(("--others", "--exclude-standard") if run.uncommitted else ())]
    paths = set(names(git_data(root, "ls-files", "-z", *listed)))
    staged = _staged(root, "HEAD") & _staged(root, run.tip or "HEAD")  # the branch may have moved
    noted = notes.load(root)
    named = {path for warning in run.warnings for path in warning.paths}

    def is_known(path: str) -> bool:
        """As it was when the run ended, and so left out on purpose."""
        found = disk.look(root, path)
        is_old = found.st_mtime <= (run.ended or 0) if found else path in named
        return is_old and not run.uncommitted and path not in staged

    edited = [
        path
        for path in paths.union(staged) - noted.submodules.keys()
        if not byproducts.author(root, noted, path) and not is_known(path)
    ]
    if edited:
        raise Refusal(
            f"The run's checkout, {root}, has changes that are not on its branch: "
            f"{rules.named(edited)}. Commit or discard them there, or continue the run, which "
            "commits them. Nothing has changed.",
            code=UNCOMMITTED,
        )


def _staged(root: str, commit: str) -> set[str]:
    options = ("--cached", "-z", "--name-only")
    return set(names(git_data(root, "diff-index", *options, commit, "--", accept=128)))


def _filters(run: Run) -> tuple[dict[str, str], set[str]]:
    """The settings of the filters that may run, and the names of the others.

    An unconfined run can write the repository's settings, so only those from before it count.
    """
    now = filters.of_owner(run.project)
    before = now if run.order.confined or not run.worktree else notes.load(run.worktree).filters
    changed = {_filter_of(key) for key, value in now.items() if before.get(key) != value}
    own = {key: value for key, value in now.items() if _filter_of(key) not in changed}
    for key, value in settings(run.project, r"^filter\..*\.required$"):
        if _filter_of(key) in set(map(_filter_of, own)):
            own[key] = value
    return own, changed


def _filter_of(key: str) -> str:
    return key.removeprefix("filter.").rpartition(".")[0]


def _later_commits(run: Run, tip: str) -> Iterator[str]:
    if run.tip and run.tip != tip:
        if branch.contains(run.project, tip, run.tip):
            added = git(run.project, "rev-list", "--count", "--first-parent", f"{run.tip}..{tip}")
            yield f"That includes {count(int(added), 'commit')} added after the run ended."
        else:
            yield "Its branch was rewritten after the run ended, and is merged as it is now."


def _earlier_work(earlier: Sequence[Run], old: str, tip: str) -> Iterator[str]:
    for one in earlier:
        shared = one.tip and git(one.project, "merge-base", one.tip, tip, accept=128)
        if shared and not branch.contains(one.project, old, shared):
            how_much = "the work" if shared == one.tip else "part of the work"
            dropped = ", and which you had dropped" if one.landed == "dropped" else ""
            name = f"run {one.id} ({one.order.title})"
            yield f"It brings with it {how_much} of {name}, which it came after{dropped}."
