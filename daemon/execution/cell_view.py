"""How a confined run's view of the machine is narrower, and wider, than a job's. It blocks."""

import contextlib
import functools
import os
import pwd
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from daemon.execution.mounts import SYSTEM, installation

# People keep projects in /opt. What PATH leads to in there is shown all the same.
CELL_SYSTEM = tuple(folder for folder in SYSTEM if folder != "/opt")
ACCOUNTS = Path("/etc/passwd")
_SOURCES = ("/usr/src", "/usr/local/src")


def needs_of(program: Path, user_home: Path) -> list[Path]:
    """What a program needs of the folders around it. `program` is resolved."""
    for folder in reversed(program.parents):
        is_package = folder.parent == Path("/opt") and not os.path.lexists(folder / ".git")
        if is_package or folder.name == "node_modules":
            return [folder]
    return installation(program.parent, user_home) or [program]


def linked_programs(path: str, user_home: Path) -> Iterator[Path]:
    """What the links in the folders of PATH lead to."""
    for folder in {os.path.realpath(e) for e in path.split(os.pathsep) if os.path.isabs(e)}:
        with contextlib.suppress(OSError):
            yield from _linked_from(folder, os.stat(folder).st_mtime_ns, user_home)


@functools.lru_cache(maxsize=128)
def _linked_from(folder: str, _changed: int, user_home: Path) -> set[Path]:
    with os.scandir(folder) as entries:
        targets = {os.path.realpath(entry) for entry in entries if entry.is_symlink()}
    system = tuple(f"{name}/" for name in CELL_SYSTEM)
    return {
        needed
        for target in targets
        if not target.startswith(system) and os.path.isfile(target) and os.access(target, os.X_OK)
        for needed in needs_of(Path(target), user_home)
    }


def accounts(home: Path) -> bytes:
    """The cell's /etc/passwd. Some programs, Java among them, find their home and shell only there.

    The owner is in it even if a directory service knows them, which a cell cannot ask.
    """
    uid = os.getuid()
    name = "owner"
    with contextlib.suppress(KeyError):
        name = pwd.getpwuid(uid).pw_name
    shell = shutil.which("bash", path=os.defpath) or "/bin/sh"
    rows = os.fsdecode(ACCOUNTS.read_bytes()).splitlines()
    others = [row for row in rows if row.split(":")[2:3] != [str(uid)]]
    return os.fsencode("\n".join([f"{name}:x:{uid}:{os.getgid()}::{home}:{shell}", *others, ""]))


def unshown() -> Iterator[Path]:
    """What is hidden although it lies in a folder that is shown."""
    yield from map(Path, _SOURCES)
    yield from (*_private_under("/etc"), *_private_under("/usr/local/etc"))
    yield from _sockets()


def _private_under(folder: str) -> Iterator[Path]:
    """What only its owner or group may read. A daemon that runs as root is that owner."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                continue
            if not entry.stat().st_mode & stat.S_IROTH:
                yield Path(entry)
            elif entry.is_dir():
                yield from _private_under(entry.path)


def _sockets() -> set[Path]:
    """A read-only mount does not close a Unix socket."""
    rows = os.fsdecode(Path("/proc/net/unix").read_bytes()).split("\n")[1:]
    names = {fields[7] for row in rows if len(fields := row.split(maxsplit=7)) == 8}
    found = set()
    for name in names:
        with contextlib.suppress(OSError):
            if name.startswith("/") and Path(name).is_socket():
                found.add(Path(name).resolve())
    return found
