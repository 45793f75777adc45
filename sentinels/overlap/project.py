"""Which project a directory belongs to, and which branch it is on. Both block."""

from __future__ import annotations

import re
from pathlib import Path
from urllib.parse import unquote

from sentinels.overlap.git import GitError, git

_URL = re.compile(r"[\w+.-]+://(?:[^/]*@)?(?P<host>[^/]*?)(?::\d+)?/(?P<path>.*)")
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[^/:]+):(?P<path>.*)")


def project_identity(directory: Path) -> str | None:
    """A name that all worktrees and clones of one repository share; None if git knows of none.

    It is where the chain of origins ends: `host/path` for a remote one, else a git directory.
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
                return str(repository)
            if origin.startswith("file://"):
                origin = unquote(origin.removeprefix("file://"))
            elif remote := _URL.fullmatch(origin) or _SCP.fullmatch(origin):
                path = remote["path"].strip("/").removesuffix(".git")
                return f"{remote['host']}/{path}".lower()
            base = repository.parent if repository.name == ".git" else repository
            source = (base / origin).resolve()
            try:
                repository = _common_directory(source)
            except GitError:
                return str(source)  # gone, but its clones still belong together
    except GitError:
        return None
    # Repositories that name each other as origin must agree on one of them.
    return str(min(visited[visited.index(repository) :]))


def current_branch(directory: Path) -> str | None:
    """The branch that is checked out; None on a detached HEAD or outside a repository."""
    try:
        return git(directory, "symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")
    except GitError:
        return None


def _common_directory(directory: Path) -> Path:
    return (directory / git(directory, "rev-parse", "--git-common-dir")).resolve()


def _origin(repository: Path) -> str | None:
    """The address of the remote named origin, else of the first remote."""
    listing = git(
        repository,
        *("config", "--local", "-z", "--get-regexp", r"^remote\..*\.url$"),
        env={"GIT_DIR": str(repository)},
        ok=(0, 1),
    )
    remotes = dict(entry.partition("\n")[::2] for entry in listing.split("\0") if entry)
    return remotes.get("remote.origin.url") or next(iter(remotes.values()), None)
