"""What a sandboxed command sees of the file system, as arguments for bubblewrap."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/nix")
# Under the user's home. Hidden even where a grant covers the folder around them.
CREDENTIALS = (
    ".ssh",
    ".aws",
    ".azure",
    ".gnupg",
    ".kube",
    ".docker",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".git-credentials",
    ".pgpass",
    ".password-store",
    ".vault-token",
    ".terraform.d",
    ".config/gh",
    ".config/gcloud",
    ".config/git/credentials",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    ".local/share/keyrings",
    ".mozilla",
    ".config/google-chrome",
    ".config/chromium",
)
# Where programs that PATH leads to keep the rest of themselves.
TOOLCHAINS = (
    ".pyenv",
    ".nvm",
    ".rustup",
    ".rbenv",
    ".asdf",
    ".tool-versions",
    ".volta",
    ".sdkman",
    ".local/lib",
    ".local/share/mise",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/pipx",
    ".local/pipx",
    ".local/share/fnm",
    ".config/mise",
)
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private", "/etc/credstore")
_GIT_CONTROLS = ("hooks/", "config", "config.worktree", "commondir", "gitdir")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The places that matter for one command. All are resolved."""

    cwd: Path
    user_home: Path
    desk_home: Path
    cache: Path
    path: str  # the value of PATH
    read: Sequence[Path]
    write: Sequence[Path]
    protected: Sequence[str]  # from the manifests: "~/…" is hidden, "folder/file" is read-only


class _Rank(IntEnum):
    """Of two mounts at the same depth, the higher rank is made later, and so wins."""

    READABLE = 0
    WRITABLE = 1
    CONTROL = 2
    SECRET = 3
    DESK_HOME = 4


@dataclass(frozen=True, order=True)
class _Mount:
    """They sort in the order in which they must be made: a folder before what lies in it."""

    depth: int
    rank: _Rank
    arguments: tuple[str, ...]


def mounts(layout: Layout) -> list[str]:
    steps: list[_Mount] = []

    def bind(rank: _Rank, paths: Iterable[Path]) -> list[Path]:
        flag = "--bind" if rank is _Rank.WRITABLE else "--ro-bind"
        found = [path for path in dict.fromkeys(paths) if path.exists()]
        steps.extend(_Mount(len(path.parts), rank, (flag, str(path), str(path))) for path in found)
        return found

    system = [Path(name) for name in SYSTEM]
    links = [path for path in system if path.is_symlink()]
    for link in links:
        steps.append(_Mount(0, _Rank.READABLE, ("--symlink", os.readlink(link), str(link))))
    resolver = Path("/etc/resolv.conf").resolve()
    visible = bind(_Rank.READABLE, [*(path for path in system if path not in links), resolver])

    writable = [layout.cwd, *layout.write]
    readable = [*_toolchains(layout), *_git_folders(layout.cwd), *layout.read]
    covered = [*writable, *visible, *links]
    visible += bind(_Rank.READABLE, [path for path in readable if not _within(path, covered)])
    visible += bind(_Rank.WRITABLE, [*writable, layout.cache])
    for folder in writable:
        if (folder / ".git").is_dir():
            # A mount point cannot be renamed, so nobody can swap .git for a copy with other hooks.
            bind(_Rank.WRITABLE, [folder / ".git"])
        bind(_Rank.CONTROL, _controls(folder, layout.protected))

    granted = (*layout.read, *layout.write)
    for secret in _secrets(layout):
        if secret.exists() and _within(secret, visible) and secret not in granted:
            steps.append(_hide(_Rank.SECRET, secret))
    if _within(layout.desk_home, visible):
        steps.append(_hide(_Rank.DESK_HOME, layout.desk_home))

    own = ("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp")
    ordered = [word for step in sorted(steps) for word in step.arguments]
    return [*own, *ordered, "--remount-ro", "/"]


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _hide(rank: _Rank, path: Path) -> _Mount:
    if path.is_dir():
        return _Mount(len(path.parts), rank, ("--tmpfs", str(path), "--remount-ro", str(path)))
    return _Mount(len(path.parts), rank, ("--ro-bind", "/dev/null", str(path)))


def _secrets(layout: Layout) -> Iterator[Path]:
    agents = (name[2:].split("/")[0] for name in layout.protected if name.startswith("~/"))
    yield from ((layout.user_home / name).resolve() for name in {*CREDENTIALS, *agents})
    yield from map(Path, _SYSTEM_SECRETS)


def _toolchains(layout: Layout) -> Iterator[Path]:
    """What must be readable for the programs on PATH to work."""
    home = layout.user_home
    yield from (home / name for name in TOOLCHAINS)
    folders = [Path(entry) for entry in layout.path.split(os.pathsep) if os.path.isabs(entry)]
    # A virtual environment's interpreter is a link to one that need not be on PATH.
    for python in (*(f / "python" for f in folders), *layout.cwd.glob("*venv/bin/python")):
        target = python.resolve()
        if any(target.parent.parent.glob("lib/python*/os.py")):
            folders.append(target.parent)
    for folder in folders:
        if home.is_relative_to(folder) or folder == Path("/tmp"):
            continue  # it would show far more than programs
        # A bin/ beside a lib/ is an installation, whose programs need the rest of it.
        prefix = folder.parent
        holds_more = prefix in (home / ".local", Path("/tmp")) or home.is_relative_to(prefix)
        is_installation = folder.name == "bin" and not holds_more and any(prefix.glob("lib*/"))
        yield prefix if is_installation else folder


def _git_folders(cwd: Path) -> Iterator[Path]:
    """A worktree's repository lies elsewhere, and git cannot even read without it."""
    pointer = cwd / ".git"
    if pointer.is_file():
        own = (cwd / pointer.read_text(errors="replace").removeprefix("gitdir:").strip()).resolve()
        # A run may have written the pointer, so it counts only if the repository points back.
        back = own / "gitdir"
        if back.is_file() and (own / back.read_text(errors="replace").strip()).resolve() == pointer:
            yield own.parent.parent


def _controls(folder: Path, protected: Sequence[str]) -> Iterator[Path]:
    """What would run code outside the sandbox later, if a run could change it."""
    repository = folder / ".git"
    if repository.is_file():
        yield repository
    elif repository.is_dir():
        (repository / "hooks").mkdir(exist_ok=True)
        nested = (*repository.glob("modules/*"), *repository.glob("worktrees/*"))
        yield from (git / name for git in (repository, *nested) for name in _GIT_CONTROLS)
    yield from (folder / name for name in (".husky", ".githooks"))
    yield from (
        folder / name.split("/")[0] for name in protected if not name.startswith(("~", "/"))
    )
