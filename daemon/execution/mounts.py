"""What a sandboxed command sees of the file system, as arguments for bubblewrap."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/nix")
# Under the user's home. Hidden even where a grant covers the folder around them.
CREDENTIALS = (
    ".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".netrc", ".npmrc", ".pypirc",
    ".git-credentials", ".pgpass", ".password-store", ".vault-token", ".terraform.d", ".config/gh",
    ".config/gcloud", ".config/git/credentials", ".cargo/credentials", ".cargo/credentials.toml",
    ".gem/credentials", ".m2/settings.xml", ".gradle/gradle.properties", ".local/share/keyrings",
    ".mozilla", ".config/google-chrome", ".config/chromium",
)  # fmt: skip
# Where programs that PATH leads to keep the rest of themselves.
TOOLCHAINS = (
    ".pyenv", ".nvm", ".rustup", ".rbenv", ".asdf", ".tool-versions", ".volta", ".sdkman",
    ".local/lib", ".local/share/mise", ".local/share/uv/python", ".local/share/uv/tools",
    ".local/share/pipx", ".local/pipx", ".local/share/fnm", ".config/mise",
)  # fmt: skip
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private", "/etc/credstore")
_GIT_CONTROLS = ("hooks/", "config", "config.worktree", "commondir", "gitdir")


@dataclass(frozen=True, kw_only=True)
class Layout:
    cwd: Path
    user_home: Path
    desk_home: Path
    cache: Path
    path: str
    read: Sequence[Path]
    write: Sequence[Path]
    protected: Sequence[str]  # from the manifests: "~/…" is hidden, "folder/file" is read-only


def mounts(layout: Layout) -> list[str]:
    # (depth, order, arguments): a deeper mount must come later, and of two alike the stricter.
    steps: list[tuple[int, int, tuple[str, ...]]] = []

    def bind(order: int, flag: str, paths: Iterable[Path]) -> list[Path]:
        found = [path for path in dict.fromkeys(paths) if path.exists()]
        steps.extend((len(p.parts), order, (flag, str(p), str(p))) for p in found)
        return found

    links = [path for path in map(Path, SYSTEM) if path.is_symlink()]
    steps += [(0, 0, ("--symlink", os.readlink(link), str(link))) for link in links]
    resolver = Path("/etc/resolv.conf").resolve()
    seen = bind(0, "--ro-bind", (*(p for p in map(Path, SYSTEM) if p not in links), resolver))
    writable = [layout.cwd, *layout.write]
    readable = (*_toolchains(layout), *_git_folders(layout.cwd), *layout.read)
    seen += bind(
        0, "--ro-bind", (p for p in readable if not _within(p, (*writable, *seen, *links)))
    )
    seen += bind(1, "--bind", (*writable, layout.cache))
    for folder in writable:
        # A mount point cannot be renamed, so nobody can swap .git for a copy with other hooks.
        bind(1, "--bind", [folder / ".git"] if (folder / ".git").is_dir() else [])
        bind(2, "--ro-bind", _controls(folder, layout.protected))
    granted = (*layout.read, *layout.write)
    for secret in _secrets(layout):
        if secret.exists() and _within(secret, seen) and secret not in granted:
            steps.append((len(secret.parts), 3, _hide(secret)))
    if _within(layout.desk_home, seen):
        steps.append((len(layout.desk_home.parts), 4, _hide(layout.desk_home)))
    own = ("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp")
    return [*own, *(word for *_, words in sorted(steps) for word in words), "--remount-ro", "/"]


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _hide(path: Path) -> tuple[str, ...]:
    if path.is_dir():
        return ("--tmpfs", str(path), "--remount-ro", str(path))
    return ("--ro-bind", "/dev/null", str(path))


def _secrets(layout: Layout) -> Iterator[Path]:
    agents = (name[2:].split("/")[0] for name in layout.protected if name.startswith("~/"))
    yield from ((layout.user_home / name).resolve() for name in {*CREDENTIALS, *agents})
    yield from map(Path, _SYSTEM_SECRETS)


def _toolchains(layout: Layout) -> Iterator[Path]:
    home = layout.user_home
    yield from (home / name for name in TOOLCHAINS)
    folders = [Path(entry) for entry in layout.path.split(os.pathsep) if os.path.isabs(entry)]
    # A virtual environment's interpreter is a link to one that need not be on PATH.
    for python in (*(f / "python" for f in folders), *layout.cwd.glob("*venv/bin/python")):
        target = python.resolve()
        if any(target.parent.parent.glob("lib/python*/os.py")):
            folders.append(target.parent)
    for folder in folders:
        prefix = folder.parent
        shared = prefix in (home / ".local", Path("/tmp")) or home.is_relative_to(prefix)
        whole = folder.name == "bin" and not shared and any(prefix.glob("lib*/"))
        if not home.is_relative_to(folder) and folder != Path("/tmp"):
            yield prefix if whole else folder


def _git_folders(cwd: Path) -> Iterator[Path]:
    """A worktree's repository lies elsewhere, and git cannot even read without it."""
    pointer = cwd / ".git"
    if pointer.is_file():
        own = (cwd / pointer.read_text(errors="replace").removeprefix("gitdir:").strip()).resolve()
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
