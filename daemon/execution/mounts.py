"""What a sandboxed command sees of the file system, as arguments for bubblewrap."""

import os
import re
import sys
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from daemon.execution import strays
from daemon.execution.process import interpreter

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
_TOOL_HOMES = {
    "PYENV_ROOT": ".pyenv",
    "NVM_DIR": ".nvm",
    "RUSTUP_HOME": ".rustup",
    "RBENV_ROOT": ".rbenv",
    "ASDF_DATA_DIR": ".asdf",
    "VOLTA_HOME": ".volta",
    "MISE_DATA_DIR": ".local/share/mise",
    "PYTHONUSERBASE": ".local",
}
_AGENTS_FOLDER = re.compile(r"~/((?:\.config/|\.cache/|\.local/\w+/)?[^/]+)")
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private", "/etc/credstore")
_BESIDE_LIBRARIES = ("include", "share", "node_modules", "vendor", "package.json", "pyvenv.cfg")
_GIT_CONTROLS = ("hooks/", "config", "config.worktree", "commondir", "gitdir")


@dataclass(frozen=True)
class Overlay:
    """A file or folder of the host, shown at `target` whatever else would be there or hidden."""

    source: Path
    target: Path
    writable: bool = False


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
    # `cwd` is a checkout that the owner works in: its repository is shown, and whatever would run
    # code outside the sandbox later is read-only.
    is_owners: bool = True
    system: Sequence[str] = SYSTEM
    temp: Path | None = None  # shown as /tmp, which is otherwise empty each time
    programs: Sequence[Path] = ()  # readable beside those that PATH names
    hidden: Sequence[Path] = ()  # beside the credentials
    overlays: Sequence[Overlay] = ()
    blank: Path | None = None  # an empty file, for the secrets that lie in the folders shown


class _Rank(IntEnum):
    """Of two mounts at the same depth, the higher rank is made later, and so wins."""

    READABLE = 0
    WRITABLE = 1
    CONTROL = 2
    SECRET = 3
    DESK_HOME = 4
    OVERLAY = 5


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

    system = [Path(name) for name in layout.system]
    links = [path for path in system if path.is_symlink()]
    for link in links:
        steps.append(_Mount(0, _Rank.READABLE, ("--symlink", os.readlink(link), str(link))))
    resolver = Path("/etc/resolv.conf").resolve()
    visible = bind(_Rank.READABLE, [*(path for path in system if path not in links), resolver])

    writable = [layout.cwd, *layout.write]
    repository = _git_folders(layout.cwd) if layout.is_owners else ()
    programs = {*_toolchains(layout), *layout.programs}
    outermost = [path for path in programs if programs.isdisjoint(path.parents)]

    def is_covered(path: Path) -> bool:
        in_system = _within(path, (*visible, *links)) and not _within(path, layout.hidden)
        return in_system or _within(path, writable)

    owners_programs = [path for path in programs if not is_covered(path)]
    readable = [*outermost, *repository, *layout.read]
    visible += bind(_Rank.READABLE, [path for path in readable if not is_covered(path)])
    visible += bind(_Rank.WRITABLE, [*writable, layout.cache])
    for folder in writable if layout.is_owners else layout.write:
        if (folder / ".git").is_dir():
            # A mount point cannot be renamed, so nobody can swap .git for a copy with other hooks.
            bind(_Rank.WRITABLE, [folder / ".git"])
        bind(_Rank.CONTROL, _controls(folder, layout.protected))

    granted = (*layout.read, *layout.write)
    secrets = {path for path in _secrets(layout) if _within(path, visible) and path not in granted}
    hidden = {path: _Rank.SECRET for path in secrets if os.path.exists(path)}
    if _within(layout.desk_home, visible):
        hidden[layout.desk_home] = _Rank.DESK_HOME
    targets = [*visible, *(overlay.target for overlay in layout.overlays)]
    if layout.temp:
        hidden |= dict.fromkeys(_scaffolds(layout.temp, targets), _Rank.SECRET)
    steps.extend(_hide(rank, path) for path, rank in hidden.items())
    if layout.blank:
        for path in _strays(layout, owners_programs).difference(granted):
            if not _is_hidden(path, hidden, visible):
                words = ("--ro-bind", str(layout.blank), str(path))
                steps.append(_Mount(len(path.parts), _Rank.SECRET, words))
    for overlay in layout.overlays:
        flag = "--bind" if overlay.writable else "--ro-bind"
        words = (flag, str(overlay.source), str(overlay.target))
        steps.append(_Mount(len(overlay.target.parts), _Rank.OVERLAY, words))

    temp = ("--bind", str(layout.temp)) if layout.temp else ("--tmpfs",)
    own = ("--proc", "/proc", "--dev", "/dev", *temp, "/tmp")
    ordered = [word for step in sorted(steps) for word in step.arguments]
    # Only now, since what is shown inside a hidden folder needs its mount point made there.
    sealed = [str(path) for path in hidden if path.is_dir()]
    return [*own, *ordered, *(word for path in (*sealed, "/") for word in ("--remount-ro", path))]


def tool_homes(user_home: Path) -> dict[str, str]:
    """The variables that lead toolchains to their folders, although HOME is another."""
    folders = {name: user_home / path for name, path in _TOOL_HOMES.items()}
    return {name: str(path) for name, path in folders.items() if path.exists()}


def _scaffolds(temp: Path, targets: Sequence[Path]) -> set[Path]:
    """The folders of /tmp that only lead to mounts, which a run must not be able to rearrange."""
    tops = {Path(*path.parts[:3]) for path in targets if Path("/tmp") in path.parents}
    for top in tops:
        # Bubblewrap would follow a link that an earlier command has left at a mount point.
        if (temp / top.name).is_symlink():
            (temp / top.name).unlink()
    return tops.difference(targets)


def _within(path: Path, folders: Iterable[Path]) -> bool:
    parts = path.parts  # many times quicker than `is_relative_to`, and a cell has many mounts
    return any(parts[: len(folder.parts)] == folder.parts for folder in folders)


def _is_hidden(path: Path, hidden: Container[Path], visible: Container[Path]) -> bool:
    """Of the mounts around a path, the innermost decides."""
    for place in (path, *path.parents):
        if place in hidden or place in visible:
            return place in hidden
    return True


def _hide(rank: _Rank, path: Path) -> _Mount:
    if path.is_dir():
        return _Mount(len(path.parts), rank, ("--tmpfs", str(path)))
    return _Mount(len(path.parts), rank, ("--ro-bind", "/dev/null", str(path)))


def agents_folders(protected: Sequence[str]) -> set[str]:
    """From the home. Of a folder that many programs share, only the agent's own part counts."""
    return {found[1] for name in protected if (found := _AGENTS_FOLDER.match(name))}


def _secrets(layout: Layout) -> Iterator[Path]:
    agents = agents_folders(layout.protected)
    yield from ((layout.user_home / name).resolve() for name in {*CREDENTIALS, *agents})
    yield from map(Path, _SYSTEM_SECRETS)
    yield from layout.hidden


def _strays(layout: Layout, programs: Sequence[Path]) -> set[Path]:
    toolchains = {layout.user_home / name for name in TOOLCHAINS}
    on_path = set(map(Path, layout.path.split(os.pathsep))).intersection(programs)
    in_home = (folder for folder in on_path if folder.is_relative_to(layout.user_home))
    own = (*layout.read, *layout.write, *in_home)
    found = {path for folder in own for path in strays.in_own_folder(folder)}
    for folder in programs:
        found.update(strays.beside_programs(folder, by_mode=not _within(folder, toolchains)))
    return found


def _toolchains(layout: Layout) -> Iterator[Path]:
    """What must be readable for the programs on PATH to work."""
    home = layout.user_home
    yield from (home / name for name in TOOLCHAINS)
    # The daemon's own Python opens the doors, and runs the hook client.
    own_python = Path(interpreter())
    yield from (Path(sys.base_prefix), own_python, own_python.resolve())
    folders = [Path(entry) for entry in layout.path.split(os.pathsep) if os.path.isabs(entry)]
    # A virtual environment's interpreter is a link to one that need not be on PATH.
    # In a run's own checkout the run could make that link, and lead it into another project.
    projects_own = layout.cwd.glob("*venv/bin/python") if layout.is_owners else ()
    for python in (*(f / "python" for f in folders), *projects_own):
        target = python.resolve()
        if any(target.parent.parent.glob("lib/python*/os.py")):
            folders.append(target.parent)
    for folder in folders:
        if home.is_relative_to(folder) or folder == Path("/tmp"):
            continue  # it would show far more than programs
        yield from installation(folder, home) or [folder]


def installation(folder: Path, user_home: Path) -> list[Path]:
    """A bin/ beside a lib/ is an installation, whose programs need the rest of it."""
    prefix = folder.parent
    holds_more = prefix in (user_home / ".local", Path("/tmp")) or user_home.is_relative_to(prefix)
    if folder.name != "bin" or holds_more or not (libraries := list(prefix.glob("lib*/"))):
        return []
    # It may as well be a project, with its secrets.
    if os.path.lexists(prefix / ".git") or os.path.lexists(prefix / "pyvenv.cfg"):
        return [folder, *libraries, *(prefix / name for name in _BESIDE_LIBRARIES)]
    return [prefix]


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
