"""Writes the files, then the index, and last moves the branch. Until then, all can be taken back.

Before the first write, the merge's own folder gets each file as it is and as it is to be, and a
record of the move. After a failure or a kill, `settle` reads those.
"""

import contextlib
import json
import shutil
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from daemon.base.home import write_file
from daemon.execution.cell import remove_tree
from daemon.plugin import Refusal
from sentinels.loop import branch
from sentinels.loop.checkout import git, resolve
from sentinels.loop.keeping import disk
from sentinels.loop.landing.base_checkout import files, indexes, locks
from sentinels.loop.landing.base_checkout.finding import checkout_of, git_path
from sentinels.loop.landing.base_checkout.indexes import ABSENT, Entry, Index
from sentinels.loop.landing.base_checkout.survey import Move, Survey, survey


class Overtaken(Exception):
    """The branch or a file has changed under the merge, which has changed nothing."""


@dataclass(frozen=True, kw_only=True)
class _Record:
    project: str
    ref: str
    old: str
    new: str
    root: str | None  # the checkout
    files: list[str] = field(default_factory=list)
    staged: dict[str, Entry] = field(default_factory=dict)  # before the merge
    entries: dict[str, Entry] = field(default_factory=dict)  # after it
    sparse: list[str] = field(default_factory=list)  # the staged ones that are not on disk


def staged_ref(folder: Path) -> str:
    """It keeps what the owner had staged, where that was in no commit."""
    return f"refs/nightdesk/{folder.name}/staged"


def rehearse(move: Move, folder: Path) -> Survey | None:
    """None if the branch is not checked out. Raises Refusal as `carry_out` would."""
    root = checkout_of(move.project, move.base)
    _expect_unmoved(move)
    return survey(move, root, folder) if root else None


def carry_out(move: Move, folder: Path, reason: str) -> None:
    """All of it, or nothing. Raises Overtaken, Refusal or OSError."""
    root = checkout_of(move.project, move.base)
    record = _Record(project=move.project, ref=move.ref, old=move.old, new=move.new, root=root)
    _save(folder, record)
    with locks.holding(git_path(root, "index"), _own(folder)) if root else contextlib.nullcontext():
        try:
            found = rehearse(move, folder)
            if (found and found.root) != root:
                raise Overtaken
            if found:
                _write(move, found, record, folder)
            git(root or move.project, "update-ref", "-m", reason, move.ref, move.new, move.old)
        except (Refusal, OSError, Overtaken):
            if not _has_moved(record):
                _take_back(folder)
                _expect_unmoved(move)
                raise
    _record_file(folder).unlink()


def settle(folder: Path) -> None:
    """After a kill: clear our locks, and take the move back unless the branch has moved."""
    if not (record := _load(folder)):
        return
    root = record.root if record.root and Path(record.root).is_dir() else None
    locked = (record.ref, "HEAD") if root else (record.ref,)
    here = root or record.project
    locks.clear_stale((git_path(here, f"{name}.lock") for name in locked), record.new)
    if root:
        index = git_path(root, "index")
        if record.entries and not _has_moved(record):
            with locks.holding(index, _own(folder)):
                _take_back(folder)
        locks.release(index, _own(folder))
    _record_file(folder).unlink(missing_ok=True)


def is_unsettled(folder: Path) -> bool:
    """Whether `folder` has what it takes to put a checkout back, and so has to stay."""
    return bool((record := _load(folder)) and record.entries)


def _write(move: Move, found: Survey, record: _Record, folder: Path) -> None:
    root, before, after = found.root, folder / "before", folder / "after"
    for side in (before, after):
        remove_tree(side)
        side.mkdir()
    # A filter's script may be among the files, so all filters run before any file is written.
    merged = Index(root, folder / "merged-index", move.filters)
    merged.git("read-tree", move.new)
    written = [path for path in found.files if found.entries[path] != ABSENT]
    merged.through_filters("checkout-index", f"--prefix={after}/", paths=written)
    for path in found.files:
        if disk.is_file(root, path):
            files.copy(Path(root, path), before / path)
    if found.unsaved:
        _keep_staged(move, root, folder)
    if any(disk.mark(root, path) != mark for path, mark in found.files.items()):
        raise Overtaken

    touched = sorted(found.files.keys() - found.equal)
    skipped = Index(root, git_path(root, "index")).skipped() & found.staged.keys()
    record = replace(record, staged=found.staged, entries=found.entries, sparse=sorted(skipped))
    _save(folder, replace(record, files=touched))
    files.mirror(str(after), root, touched, _own(folder))
    for path, entry in found.entries.items():
        if indexes.is_submodule(entry) and path not in found.sparse:
            Path(root, path).mkdir(parents=True, exist_ok=True)
        elif entry == ABSENT and indexes.is_submodule(found.staged[path]):
            with contextlib.suppress(OSError):  # as git does, it leaves one that is filled
                Path(root, path).rmdir()
    _stage(root, found.entries, found.sparse, folder)


def _keep_staged(move: Move, root: str, folder: Path) -> None:
    index = Index(root, folder / "staged-index").copy_of(git_path(root, "index"))
    tree = index.git("write-tree")[0].strip()
    commit = git(root, "commit-tree", "-p", move.old, "-m", "Staged before a merge", tree)
    git(root, "update-ref", staged_ref(folder), commit)


def _stage(root: str, entries: dict[str, Entry], sparse: set[str], folder: Path) -> None:
    """Only under the lock."""
    real = git_path(root, "index")
    index = Index(root, folder / "next-index").copy_of(real)
    index.put(entries)
    index.flag("--skip-worktree", sparse)
    index.git("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh", accept=1)
    Path(shutil.copy2(index.file, real.with_name(_own(folder)))).replace(real)


def _take_back(folder: Path) -> None:
    record = _load(folder)
    if record and record.root and record.entries:
        try:
            _put_back(record.root, record, folder)
        except (Refusal, OSError) as error:
            raise Refusal(
                f"The merge was cut short, and {record.root} cannot be put back: {error}. "
                f"Mend that, and merge again. Your files are kept in {folder / 'before'}."
            ) from None
    _record_file(folder).unlink(missing_ok=True)


def _put_back(root: str, record: _Record, folder: Path) -> None:
    """What the owner has edited, staged or committed since stays as it is."""
    after = str(folder / "after")
    committed = branch.differing(root, record.old, "HEAD")
    files.remove_drafts(root, record.files, _own(folder))
    ours = [path for path in record.files if files.are_alike(root, after, path)]
    files.mirror(str(folder / "before"), root, set(ours) - committed, _own(folder))
    real = git_path(root, "index")
    real.with_name(_own(folder)).unlink(missing_ok=True)
    now = Index(root, real).entries()
    earlier = {
        path: record.staged[path]
        for path, entry in record.entries.items()
        if now.get(path, ABSENT) == entry != record.staged[path] and path not in committed
    }
    if earlier:
        _stage(root, earlier, earlier.keys() & record.sparse, folder)


def _expect_unmoved(move: Move) -> None:
    if resolve(move.project, move.ref) != move.old:
        raise Overtaken


def _has_moved(record: _Record) -> bool:
    return branch.contains(record.project, record.ref, record.new)


def _own(folder: Path) -> str:
    """The name on this merge's lock, and of its drafts."""
    return f".nightdesk-merge-{folder.name}"


def _record_file(folder: Path) -> Path:
    return folder / "move.json"


def _save(folder: Path, record: _Record) -> None:
    write_file(_record_file(folder), json.dumps(asdict(record)))


def _load(folder: Path) -> _Record | None:
    try:
        return _Record(**json.loads(_record_file(folder).read_text()))
    except FileNotFoundError:
        return None
