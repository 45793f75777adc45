"""Gives the check of a merge what the agent has installed or built. All of this blocks."""

import contextlib
import os
import subprocess
from pathlib import Path

from daemon.plugin import Refusal
from sentinels.loop.checkout import git_data, names
from sentinels.loop.keeping import disk, rules
from sentinels.loop.keeping.installed import Installed
from sentinels.loop.model import Run

LARGEST_SCRIPT = 2**20

# The files of a virtual environment that name its own place, or that of the project's code.
_NAMING_PATHS = (
    "bin/*",
    *(f"lib/*/site-packages/{name}" for name in ("*.pth", "*.egg-link", "__editable__*.py")),
)


def bring(run: Run, root: Path) -> None:
    """Copy such folders from the run's checkout, where `root` has none.

    A single file that is left off the branch stays behind: the merged result has to do without it.
    """
    worktree = run.worktree
    if not worktree or not os.path.isdir(worktree):
        return
    for folder in _folders(worktree):
        target = root / folder
        if target.parent.resolve() == target.parent and not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            # `cp` keeps links and pipes as they are. If it cannot read a file, the check says so.
            copy = ["cp", "-pPR", "--", f"{worktree}/{folder}", str(target)]
            subprocess.run(copy, capture_output=True, check=False)
            if not run.order.confined and (target / "pyvenv.cfg").exists():
                _relocate(target, worktree, str(root))


def _folders(worktree: str) -> list[str]:
    listing = ("ls-files", "-z", "--others", "--directory", "--exclude-standard")
    installed = Installed(worktree)
    found = names(git_data(worktree, *listing, "--ignored"))
    for path in names(git_data(worktree, *listing)):
        if installed.around(path) or rules.cache_around(path):
            found.append(path)
    folders = {path.rstrip("/") for path in found if not path.endswith("__pycache__/")}
    return sorted(path for path in folders if disk.is_folder(worktree, path))


def _relocate(environment: Path, old: str, new: str) -> None:
    """Or it would test the run's code, not the merged. A cell shows `new` at the old place."""
    for file in (file for pattern in _NAMING_PATHS for file in environment.glob(pattern)):
        with contextlib.suppress(Refusal, OSError):
            content = disk.read(new, str(file.relative_to(new)), LARGEST_SCRIPT)
            if os.fsencode(old) in content and b"\0" not in content:
                file.write_bytes(content.replace(os.fsencode(old), os.fsencode(new)))
