"""Works out what a merge changes in the owner's checkout, and whether their work is in the way."""

import os
import stat
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from daemon.plugin import Refusal
from sentinels.loop.keeping import disk, rules
from sentinels.loop.landing.base_checkout import indexes
from sentinels.loop.landing.base_checkout.finding import git_path
from sentinels.loop.landing.base_checkout.indexes import ABSENT, Entry, Index, is_submodule

UNCOMMITTED = "UNCOMMITTED_WORK"

_NO_FILE: Entry = "no file"  # a pipe or the like


@dataclass(frozen=True, kw_only=True)
class Move:
    """Of the owner's branch, from one commit to the next."""

    project: str
    base: str
    old: str
    new: str
    filters: Mapping[str, str]  # the settings of those that are the owner's own
    snapshots: Sequence[str] = ()  # commits of the owner's uncommitted work, which `new` brings in

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.base}"


@dataclass(frozen=True, kw_only=True)
class Survey:
    root: str
    entries: dict[str, Entry]  # what the index is to have
    staged: dict[str, Entry]  # what it has now for those paths
    files: dict[str, str]  # those to write or remove, each with a mark of how it is now
    equal: set[str]  # those of them that have their merged content already
    sparse: set[str]  # the entries that are not on disk, nor will be
    unsaved: set[str]  # those whose staged state is in no commit


def survey(move: Move, root: str, folder: Path) -> Survey:
    """It writes only in `folder`. Raises Refusal if the merge would touch uncommitted work."""
    old, new = (indexes.tree_entries(root, commit) for commit in (move.old, move.new))
    handed = _handed_over(root, move.snapshots)
    changed = {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}
    paths = changed | handed.keys()
    index = Index(root, folder / "survey-index", move.filters).copy_of(git_path(root, "index"))
    staged, skipped = index.entries(), index.skipped()
    marks = {path: disk.mark(root, path) for path in paths}
    missing = {path for path in paths if marks[path] == disk.ABSENT}
    sparse = missing & skipped | indexes.outside_cone(root, missing - staged.keys(), folder)
    on_disk = _on_disk(index, paths - missing, staged)

    wanted, in_the_way, unsaved = {}, set(), set()
    for path in sorted(paths):
        target, in_index = new.get(path, ABSENT), staged.get(path, ABSENT)
        file = in_index if path in sparse or is_submodule(in_index) else on_disk.get(path, ABSENT)
        is_as_handed = file in handed.get(path, ())
        saved = {old.get(path, ABSENT), target, *handed.get(path, ())}
        if path not in changed and not is_as_handed:
            continue  # the owner has gone on with it, and the merge does not concern it
        if is_as_handed and in_index not in (*saved, indexes.UNMERGED):
            unsaved.add(path)
        elif not {file, in_index} <= saved:
            in_the_way.add(path)
        wanted[path] = target

    removed = {path for path, entry in wanted.items() if entry == ABSENT}
    added = wanted.keys() - removed
    in_the_way |= _staged_across(added, staged.keys() - removed)
    for path in added - sparse:
        in_the_way |= _obstacles(root, path, wanted[path], removed, staged)
    if in_the_way:
        raise Refusal(
            f"The merge would touch your uncommitted work in {root}: {rules.named(in_the_way)}. "
            "Commit, stash or move that, and merge again. Nothing has changed.",
            code=UNCOMMITTED,
        )
    files = {path for path in wanted.keys() - sparse if on_disk.get(path) or path in added}
    return Survey(
        root=root,
        entries=wanted,
        staged={path: staged.get(path, ABSENT) for path in wanted},
        files={path: marks[path] for path in files},
        equal={path for path in files if on_disk.get(path) == wanted[path]},
        sparse=sparse & added,
        unsaved=unsaved,
    )


def _handed_over(root: str, snapshots: Sequence[str]) -> dict[str, set[Entry]]:
    """The states in which the owner's uncommitted files went into the run."""
    found: dict[str, set[Entry]] = {}
    for snapshot in snapshots:
        before, after = (indexes.tree_entries(root, one) for one in (f"{snapshot}^", snapshot))
        for path in {path for path, _ in before.items() ^ after.items()}:
            found.setdefault(path, set()).add(after.get(path, ABSENT))
    return found


def _on_disk(index: Index, paths: Collection[str], staged: Mapping[str, Entry]) -> dict[str, Entry]:
    """What the files would be if they were staged. A folder has no entry."""
    looks = {path: disk.look(index.root, path) for path in paths}
    kinds = {path: stat.S_IFMT(look.st_mode) for path, look in looks.items() if look}
    others = {path for path, kind in kinds.items() if kind != stat.S_IFDIR}
    files = {
        path
        for path in others
        if kinds[path] in (stat.S_IFREG, stat.S_IFLNK) and staged.get(path) != indexes.UNMERGED
    }
    for option in ("--no-assume-unchanged", "--no-skip-worktree"):
        index.flag(option, files & staged.keys())
    index.through_filters("update-index", "--add", "--replace", "--info-only", paths=files)
    found = index.entries()
    return {path: found.get(path, _NO_FILE) if path in files else _NO_FILE for path in others}


def _folders_around(path: str) -> list[str]:
    steps = path.split("/")
    return ["/".join(steps[:depth]) for depth in range(1, len(steps))]


def _staged_across(added: set[str], staying: set[str]) -> set[str]:
    """What is staged as a file where the merge needs a folder, or the other way round."""
    folders = {folder for path in added for folder in _folders_around(path)}
    return {path for path in staying if path in folders or added & {*_folders_around(path)}}


def _obstacles(
    root: str, path: str, entry: Entry, removed: set[str], staged: Mapping[str, Entry]
) -> set[str]:
    """What lies where the path needs a folder, or in a folder that has to give way to it."""
    for folder in _folders_around(path):
        if not disk.is_folder(root, folder):
            if disk.look(root, folder) and folder not in removed:
                return {folder}
        elif is_submodule(staged.get(folder, ABSENT)) and os.listdir(f"{root}/{folder}"):
            return {folder}
    if is_submodule(entry) or not disk.is_folder(root, path):
        return set()
    inside = (one for one in Path(root, path).rglob("*") if one.is_symlink() or not one.is_dir())
    return {str(one.relative_to(root)) for one in inside} - removed
