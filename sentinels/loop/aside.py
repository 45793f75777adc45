"""Keeps what only a run's checkout had, once that is removed. All of this blocks.

The files may hold secrets, so they are moved as they are, and never become objects of git's. Each
step is a rename, so whatever a kill cuts short can be done again.
"""

import json
import os
import shutil
from pathlib import Path

from daemon.base.home import Home, write_file
from daemon.execution.cell import remove_tree
from daemon.plugin import Refusal
from sentinels.loop.branch import differing
from sentinels.loop.checkout import git, git_data, names, resolve
from sentinels.loop.keeping import byproducts, disk, notes, submodules, untracked
from sentinels.loop.model import Run

_SUPERSEDED = "superseded"  # kept files of which the branch has had a newer state since


def folder(home: Home, run_id: str) -> Path:
    return _shelf(home) / run_id


def files(home: Home, run_id: str) -> Path:
    """It is there only if something is kept."""
    return folder(home, run_id) / "files"


def places(home: Home, run_id: str) -> str:
    """The folders in which files are kept, for the owner to read. Empty if there are none."""
    both = (files(home, run_id), folder(home, run_id) / _SUPERSEDED)
    return " and ".join(str(one) for one in both if one.exists())


def runs(home: Home) -> list[str]:
    return [path.name for path in _shelf(home).glob("*")]


def _shelf(home: Home) -> Path:
    return home.worktrees.with_name("kept")


def begin(home: Home, run: Run) -> Path:
    """Its folder names the project, whose refs have to be found even if the run is forgotten."""
    own = folder(home, run.id)
    own.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_file(own / "project", os.fsencode(run.project))
    return own


def project(home: Home, run_id: str) -> str:
    note = folder(home, run_id) / "project"
    return os.fsdecode(note.read_bytes()) if note.exists() else ""


def take(home: Home, run: Run) -> None:
    """Move out of the checkout whatever the branch, the setup and the check cannot bring back."""
    root, own = run.worktree, begin(home, run)
    assert root
    try:
        wanted, deleted = _differences(root)
        head = _hold_head(run, root)
    except Refusal:  # its repository is gone, so nothing is known to be anywhere else
        wanted, deleted = untracked.within(root, set(os.listdir(root)) - {".git"}), []
        head = run.seen_tip or run.tip
    write_file(own / "state", json.dumps([head, deleted]))
    for path in wanted:
        _move(Path(root), files(home, run.id), path)


def take_notes(home: Home, run: Run) -> None:
    assert run.worktree
    if (noted := notes.location(run.worktree)).exists():
        shutil.move(noted, begin(home, run) / "notes")


def bring_back(home: Home, run: Run) -> None:
    """Into a checkout of the branch that is made anew."""
    root, own, kept = run.worktree, folder(home, run.id), files(home, run.id)
    assert root
    noted = notes.load(root)
    if (own / "notes").exists():
        earlier = notes.read(own / "notes")
        noted.removed, noted.conflicts = earlier.removed, earlier.conflicts
        noted.byproducts = earlier.byproducts | noted.byproducts
    noted.rebuilt = True  # or the refs of the stashes and branches that it had would go
    notes.save(root, noted)
    if (own / "state").exists():
        head, deleted = json.loads((own / "state").read_text())
        # Or the next turn's commit would undo what the owner has committed meanwhile.
        newer = differing(root, head, "HEAD") if resolve(root, f"{head}^{{commit}}") else set()
        for path in newer:
            _move(kept, own / _SUPERSEDED, path)
        for path in set(deleted) - newer:
            if disk.is_file(root, path):
                Path(root, path).unlink()
        (own / "state").unlink()
    if kept.exists():
        _merge(kept, Path(root))
    remove_tree(kept)
    remove_tree(own / "notes" if (own / _SUPERSEDED).exists() else own)


def _merge(source: Path, target: Path) -> None:
    for entry in list(source.iterdir()):
        twins = (entry, target / entry.name)
        are_folders = all(one.is_dir() and not one.is_symlink() for one in twins)
        if are_folders and not os.path.lexists(entry / ".git"):
            _merge(*twins)
        else:
            _move(source, target, entry.name)


def _differences(root: str) -> tuple[list[str], list[str]]:
    """The files to keep, and the tracked ones that are deleted."""
    noted = notes.load(root)
    byproducts.settle(root, noted)
    changed = names(git_data(root, "diff", "-z", "--name-only", "--no-renames", "HEAD", "--"))
    not_ignored = names(git_data(root, "ls-files", "-z", "--others", "--exclude-standard"))
    loose = untracked.within(root, [*not_ignored, *submodules.files(root, noted)])
    found = {*changed, *loose, *byproducts.handmade(root, noted)}
    own = sorted(path for path in found if byproducts.author(root, noted, path) != "setup")
    there = [path for path in own if disk.look(root, path)]
    return there, sorted(set(changed).intersection(own).difference(there))


def _hold_head(run: Run, root: str) -> str:
    """The owner may have committed there with HEAD on no branch."""
    head = resolve(root, "HEAD")
    if head not in ("", run.tip) and git(root, "rev-list", "-1", head, "--not", "--branches", "--"):
        git(root, "update-ref", "--no-deref", f"refs/{run.branch}/{head[:10]}", head)
    return head


def _move(source: Path, target: Path, path: str) -> None:
    """In place of whatever is in the way. A link on the branch must not lead it elsewhere."""
    if not disk.look(str(source), path):  # it may have gone along with its folder
        return
    for step in reversed(Path(path).parents):
        if (target / step).is_symlink() or not (target / step).is_dir():
            remove_tree(target / step)
            (target / step).mkdir()
    remove_tree(target / path)
    shutil.move(source / path, target / path)
