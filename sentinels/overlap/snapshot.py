"""Turns a checkout, as it is on disk, into a commit in a scratch repository.

A repository's config can name programs for git to run: filters, merge drivers, hooks, a file
monitor. Turning them off one by one would miss the next kind. So the work is done from an empty git
directory that borrows the checkout's objects, a copy of its index and a few harmless settings.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sentinels.overlap.git import GitError, git

# These decide what counts as a change or a conflict, and none of them names a program.
_SETTINGS = (
    r"^(core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|excludesfile"
    r"|attributesfile)|(merge|diff)\.(renames|renamelimit|directoryrenames))$"
)
_NO_OWNER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_AUTHOR = {
    f"GIT_{role}_{field}": "nightdesk"
    for role in ("AUTHOR", "COMMITTER")
    for field in ("NAME", "EMAIL")
}


@dataclass(frozen=True, slots=True, kw_only=True)
class ScratchRepository:
    """An empty git directory that has a checkout's files as its work tree."""

    root: Path  # of the checkout
    git_dir: Path
    objects: Path
    settings: dict[str, str]

    def git(self, *args: str, stdin: str = "", ok: Container[int] = (0,)) -> str:
        places = {
            "GIT_DIR": str(self.git_dir),
            "GIT_WORK_TREE": str(self.root),
            "GIT_OBJECT_DIRECTORY": str(self.objects),
        }
        env = _NO_OWNER_CONFIG | _AUTHOR | places
        return git(self.root, *args, env=env, config=self.settings, stdin=stdin, ok=ok)


@dataclass(frozen=True, slots=True, kw_only=True)
class Snapshot:
    scratch: ScratchRepository
    commit: str
    shallow: str  # the commits at which the checkout's history is cut off, one a line


def take_snapshot(checkout: Path, git_dir: Path, objects: Path) -> Snapshot:
    """Commits all but the ignored files. Snapshots that share `objects` can be merged.

    Raises GitError or OSError.
    """
    places = ("--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format")
    answers = git(checkout, "rev-parse", "--path-format=absolute", *places).split("\n")
    if len(answers) != len(places):
        raise GitError("git is too old, or the path of the checkout holds a line break")
    root, private, common = map(Path, answers[:3])
    head = git(root, "rev-parse", "--verify", "--quiet", "HEAD", ok=(0, 1))
    if not head:
        raise GitError(f"{root} has no commit yet")
    parents = [head, *_read(private / "MERGE_HEAD").split()]

    init = ("init", "--bare", "--template=", f"--object-format={answers[3]}", str(git_dir))
    git(git_dir.parent, *init, env=_NO_OWNER_CONFIG)
    scratch = ScratchRepository(
        root=root, git_dir=git_dir, objects=objects, settings=_settings(root)
    )
    _borrow(private, common, git_dir, objects)
    tree = _write_tree(scratch)
    commit = scratch.git("commit-tree", *(f"-p{parent}" for parent in parents), tree)
    return Snapshot(scratch=scratch, commit=commit, shallow=_read(common / "shallow"))


def _write_tree(scratch: ScratchRepository) -> str:
    # Not `git add`: it runs `git status` in each submodule, under that submodule's own config.
    listing = scratch.git("ls-files", "-z", "--modified", "--others", "--exclude-standard")
    # A name that ends in a slash is a repository of its own. Sorted, a file that became a
    # directory is removed before its contents are added.
    paths = sorted({path for path in listing.split("\0") if path and not path.endswith("/")})
    update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    scratch.git(*update, stdin="".join(f"{path}\0" for path in paths))
    return scratch.git("write-tree", "--missing-ok")


def _settings(root: Path) -> dict[str, str]:
    listing = git(root, "config", "-z", "--get-regexp", _SETTINGS, ok=(0, 1))
    entries = [entry.partition("\n") for entry in listing.split("\0") if entry]
    # To git, a key that stands alone is true.
    return {key: value if has_value else "true" for key, has_value, value in entries}


def _borrow(private: Path, common: Path, git_dir: Path, objects: Path) -> None:
    (objects / "info").mkdir(parents=True, exist_ok=True)
    with (objects / "info" / "alternates").open("ab") as alternates:
        alternates.write(os.fsencode(common / "objects") + b"\n")
    # The copy keeps its time, by which git notices a file changed just after it was indexed.
    for index in (private / "index", *private.glob("sharedindex.*")):
        shutil.copy2(index, git_dir)
    (git_dir / "info").mkdir(exist_ok=True)
    for name in ("exclude", "attributes"):
        with suppress(FileNotFoundError):
            shutil.copyfile(common / "info" / name, git_dir / "info" / name)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="ascii", errors="ignore")
    except FileNotFoundError:
        return ""
