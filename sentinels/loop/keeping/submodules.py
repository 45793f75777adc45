"""Fills a worktree's submodules from the owner's copies, and lists what is in them."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from daemon.base.errors import Refusal
from daemon.base.urls import without_credentials
from daemon.execution.anchors import Anchor
from sentinels.loop.checkout import git, git_data, joined, names, settings
from sentinels.loop.keeping import disk, notes
from sentinels.loop.keeping.notes import Notes

MODE = "160000"


def fill(project: str, root: str) -> dict[str, str]:
    """Returns what `Notes.submodules` holds. Only for a worktree in which nothing has run yet."""
    if not Path(root, ".gitmodules").is_file():
        return {}
    git_dir = Path(git(project, "rev-parse", "--absolute-git-dir"))
    found = _fill(Path(project), git_dir, Path(root), {})
    return {str(path.relative_to(root)): objects for path, objects in found}


def _fill(
    owners: Path, git_dir: Path, parent: Path, env: dict[str, str]
) -> Iterator[tuple[Path, str]]:
    query = ("config", "-z", "--blob=HEAD:.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    entries = (e.partition("\n") for e in git(str(parent), *query, env=env, accept=128).split("\0"))
    name_of = {path: key[len("submodule.") : -len(".path")] for key, _, path in entries}
    for entry in names(git_data(str(parent), "ls-files", "-z", "--stage", env=env)):
        facts, _, path = entry.partition("\t")
        mode, commit, _ = facts.split()
        if mode != MODE or not disk.is_folder(str(parent), path):
            continue
        places = (owners / path / ".git", git_dir / "modules" / name_of.get(path, path))
        source = next(filter(None, (_having(place, commit) for place in places)), None)
        yield parent / path, str(source / "objects") if source else ""
        if source:
            inner = _check_out(source, parent / path, commit)
            yield from _fill(owners / path, source, parent / path, inner)


def _having(place: Path, commit: str) -> Path | None:
    """The repository at `place`, if it has the commit."""
    with contextlib.suppress(Refusal):
        env = {"GIT_DIR": str(place)}
        git("/", "cat-file", "-e", commit, env=env)
        return Path(git("/", "rev-parse", "--path-format=absolute", "--git-common-dir", env=env))
    return None


def _check_out(source: Path, folder: Path, commit: str) -> dict[str, str]:
    """It borrows objects. Through hard links, a run could damage the owner's."""
    own = folder / ".git"
    env = {"GIT_DIR": str(own), "GIT_WORK_TREE": str(folder)}
    hashing = "sha1" if len(commit) == 40 else "sha256"
    git("/", "init", "--quiet", "--template=", f"--object-format={hashing}", str(folder))
    (own / "objects/info/alternates").write_bytes(joined([str(source / "objects")], "\n"))
    with contextlib.suppress(FileNotFoundError):
        shutil.copy(source / "shallow", own)
    for key, value in settings(str(source), r"^remote\..*\.(url|fetch)$"):
        git(str(folder), "config", "--add", key, without_credentials(value), env=env)
    git(str(folder), "checkout", "--quiet", "--detach", commit, env=env)
    return env


def owner_has(noted: Notes, path: str, commit: str) -> bool:
    objects = noted.submodules.get(path)
    return bool(objects and _having(Path(objects).parent, commit))


def remarks(root: str) -> Iterator[str]:
    missing = (path for path, objects in notes.load(root).submodules.items() if not objects)
    if empty := [p for p in missing if disk.is_folder(root, p) and not os.listdir(f"{root}/{p}")]:
        yield f"These submodules were empty, since you have no copy of them: {', '.join(empty)}."


def files(root: str, noted: Notes) -> Iterator[str]:
    """All that they do not ignore. Their own repositories are the run's, so git gets none."""
    no_index = str(Anchor(Path(root)).folder / "no-index")
    for path in noted.submodules:
        if disk.is_folder(root, path):
            env = {"GIT_WORK_TREE": f"{root}/{path}", "GIT_INDEX_FILE": no_index}
            options = ("-z", "--others", "--exclude-standard")
            listed = names(git_data(f"{root}/{path}", "ls-files", *options, env=env))
            found = (f"{path}/{name}" for name in listed)
            yield from (name for name in found if name.rstrip("/") not in noted.submodules)
