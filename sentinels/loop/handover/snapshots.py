"""Makes a commit of the owner's working tree, screened as a run's work is. All of this blocks."""

import os
from dataclasses import dataclass

from daemon.execution.git import settings_at_rest
from daemon.plugin import Refusal
from sentinels.loop.checkout import git, git_data, names
from sentinels.loop.keeping import filters, rules, trees
from sentinels.loop.keeping.files import Files
from sentinels.loop.keeping.notes import Notes
from sentinels.loop.keeping.quarantine import Quarantine, owners_quarantine
from sentinels.loop.keeping.screen import Screen
from sentinels.loop.keeping.views import Standing

HIDDEN = "you have told git to overlook its changes"

_HALF_DONE = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


@dataclass(frozen=True)
class Snapshot:
    commit: str  # HEAD itself, if nothing that may be taken is uncommitted
    left_out: dict[str, str]  # the reasons, by path


@settings_at_rest()
def take(root: str, head: str, message: str) -> Snapshot:
    """The repository gains that commit's objects, and nothing else changes. Raises Refusal."""
    _check_at_rest(root)
    tags = {line[2:]: line[0] for line in names(git_data(root, "ls-files", "-z", "-v"))}
    noted = Notes(filters=filters.of_owner(root))
    with owners_quarantine(root, head) as store:
        screen = Screen(root, store, noted, head, head)
        files = Files(screen, noted, ())
        tree = files.tree(_standing(head, tags), has_commits=False)
        # Under skip-worktree or assume-unchanged, as a local setting that is not to be committed.
        hidden = {path for path in _changed(store, head, tree) if tags.get(path, "H") in "Ssh"}
        draft = trees.commit(store, trees.restored(store, tree, hidden, head), [head], message)
        commit = screen.passed(draft)
        if not _changed(store, head, commit):
            commit = head
        store.release([commit])
    refused = {entry.path: why for entry, why in screen.refused.items() if why != rules.INSTALLED}
    return Snapshot(
        commit,
        files.left_out
        | refused
        | dict.fromkeys(hidden, HIDDEN)
        | dict.fromkeys(_changed_submodules(root), rules.SUBMODULE),
    )


def _check_at_rest(root: str) -> None:
    """One commit on top of HEAD would lose the other side."""
    git_dir = git(root, "rev-parse", "--absolute-git-dir")
    for name, what in _HALF_DONE.items():
        if os.path.exists(f"{git_dir}/{name}"):
            raise Refusal(f"a {what} is half done in {root}; finish or abort that first")


def _standing(head: str, tags: dict[str, str]) -> Standing:
    return Standing(
        head=head,
        branch=head,
        is_on_branch=True,
        merging="",
        picking="",
        rebasing="",
        is_half_done=False,
        index={path: tag in "Ss" for path, tag in tags.items()},
        unmerged=set(),
    )


def _changed(store: Quarantine, before: str, after: str) -> list[str]:
    return names(store.data("diff-tree", "-r", "-z", "--name-only", before, after))


def _changed_submodules(root: str) -> list[str]:
    if not os.path.exists(f"{root}/.gitmodules"):
        return []
    options = ("--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none", "-unormal")
    entries = (line.split(" ", 8) for line in names(git_data(root, "status", *options)))
    return [fields[8] for fields in entries if fields[0] == "1" and fields[2].startswith("S")]
