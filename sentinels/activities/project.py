"""What git knows of a checkout: its project, branch and commits. All of it blocks."""

import os
import re
import subprocess
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from daemon.base.masking import mask
from daemon.execution.git import git_bytes

_URL = re.compile(r"[\w+.-]+://(?:[^/]*@)?(?P<host>[^/]*?)(?::\d+)?/(?P<path>.*)")
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[^/:]+):(?P<path>.*)")
_PATIENCE = 10  # seconds


class GitError(Exception):
    """Git could not answer."""


@dataclass(frozen=True, kw_only=True)
class Checkout:
    project: str
    branch: str | None = None
    head: str = ""
    committed: frozenset[str] = frozenset()  # the files that differ from the head seen before


def look_at(root: str, before: Checkout | None) -> Checkout:
    """A folder that git does not know is a project of its own."""
    folder = Path(root)
    if not os.path.exists(folder / ".git"):
        return Checkout(project=root)
    project = before.project if before and before.head else project_identity(folder) or root
    try:
        head, ref = _ask(folder, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split("\n")
    except GitError:  # as before the first commit
        return Checkout(project=project, branch=current_branch(folder))
    committed = ""
    if before and before.head != head:
        names = ("-r", "-z", "--name-only")
        # If there was no commit before, every file of this one is newly committed.
        listing = ("diff-tree", *names, before.head) if before.head else ("ls-tree", *names)
        with suppress(GitError):
            committed = _ask(folder, *listing, head)
    return Checkout(
        project=project,
        branch=None if ref == "HEAD" else ref.removeprefix("refs/heads/"),
        head=head,
        committed=frozenset(committed.split("\0")),
    )


def standing_of(root: str, paths: Collection[str]) -> tuple[set[str], set[str]]:
    """Of these files, those that git tracks, and those in which it sees uncommitted changes."""
    folder = Path(root)
    named = ("--", *(f":(literal){path}" for path in paths))
    try:
        tracked = _ask(folder, "ls-files", "-z", *named)
        status = _ask(folder, "status", "--porcelain", "-z", "--no-renames", "-uno", *named)
    except GitError:
        return set(), set(paths)
    return set(tracked.split("\0")), {entry[3:] for entry in status.split("\0")}


def changes_since(root: str, moment: float) -> tuple[set[str], set[str]]:
    """The files with uncommitted changes, new ones too, and those of commits made since then."""
    folder = Path(root)
    status = _ask_bytes(folder, "status", "--porcelain", "-z", "--no-renames", "-uall")
    recent = (f"--max-age={int(moment) - 1}", "--first-parent", "--no-merges")
    log = _ask_bytes(folder, "log", *recent, "--format=", "--name-only", "--no-renames", "-z")
    dirty = {os.fsdecode(entry[3:]) for entry in status.split(b"\0") if entry}
    return dirty, {os.fsdecode(path) for path in log.split(b"\0") if path}


def as_text(path: str) -> str:
    """As git's answers spell it once they are text."""
    return os.fsencode(path).decode(errors="replace")


def shown(path: str) -> str:
    """As it can be stored and shown."""
    return mask(as_text(path))


def changed_at(root: str, path: str) -> float:
    """When a file last changed. For one that is gone, when the nearest folder around it did."""
    file = Path(root, path)
    for each in (file, *file.parents):
        with suppress(OSError):
            return each.lstat().st_ctime
    return 0


def project_identity(directory: Path) -> str | None:
    """A name that all worktrees and clones of one repository share; None if git knows of none.

    It is where the chain of origins ends: `host/path` for a remote one, else a repository's folder.
    The first commit would not do: a shallow clone and an orphan branch lack it, and projects made
    from one template share it.
    """
    try:
        repository = _common_directory(directory)
        visited: list[Path] = []
        while repository not in visited:
            visited.append(repository)
            origin = _origin(repository)
            if origin is None:
                return _name(repository)
            if origin.startswith("file://"):
                origin = unquote(origin.removeprefix("file://"))
            elif remote := _URL.fullmatch(origin) or _SCP.fullmatch(origin):
                path = remote["path"].strip("/").removesuffix(".git")
                return f"{remote['host']}/{path}".lower()
            source = Path(_name(repository), origin).resolve()
            try:
                repository = _common_directory(source)
            except GitError:
                return _name(source)  # gone, but its clones still belong together
    except GitError:
        return None
    # Repositories that name each other as origin must agree on one of them.
    return _name(min(visited[visited.index(repository) :]))


def current_branch(directory: Path) -> str | None:
    """The branch that is checked out; None on a detached HEAD or outside a repository."""
    try:
        return _ask(directory, "symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")
    except GitError:
        return None


def _name(repository: Path) -> str:
    """The main checkout, which is how the rest of nightdesk names it, or a bare repository."""
    return str(repository.parent if repository.name == ".git" else repository)


def _common_directory(directory: Path) -> Path:
    return (directory / _ask(directory, "rev-parse", "--git-common-dir")).resolve()


def _origin(repository: Path) -> str | None:
    """The address of the remote named origin, else of the first remote."""
    query = ("--file", str(repository / "config"), "-z", "--get-regexp", r"^remote\..*\.url$")
    listing = _ask(repository, "config", *query, ok=(0, 1))
    entries = (entry.partition("\n") for entry in listing.split("\0") if entry)
    remotes = {key: url for key, _, url in entries}
    return remotes.get("remote.origin.url") or next(iter(remotes.values()), None)


def _ask(directory: Path, *arguments: str, ok: tuple[int, ...] = (0,)) -> str:
    return _ask_bytes(directory, *arguments, ok=ok).decode(errors="replace").removesuffix("\n")


def _ask_bytes(directory: Path, *arguments: str, ok: tuple[int, ...] = (0,)) -> bytes:
    try:
        done = git_bytes(str(directory), *arguments, timeout=_PATIENCE)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(str(error)) from error
    if done.returncode not in ok:
        raise GitError(done.stderr.decode(errors="replace"))
    return done.stdout
